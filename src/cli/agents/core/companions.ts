import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { quote } from "../../../protocol/errors.js";
import { describeBytes, MIB } from "../../../protocol/limits.js";
import { hashOf, statIfPresent } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import type { Redactor } from "../../secrets/redact.js";
import type { Agent } from "./agent.js";

const MOST_BYTES = 512 * MIB;

/** A transcript's companion files on disk: the subagents' transcripts and the tool results that it refers to. */
export interface Companions {
  folder: string;
  paths: string[];
  /** A hash of the files' paths, sizes and change times. It tells whether any file has changed without reading them. */
  signature: string;
}

export function findCompanions(agent: Agent, transcript: string, id: string): Companions | undefined {
  const { companions } = agent.transcript;
  if (!companions) return undefined;
  const folder = companions.folder(transcript, id);
  const found: [path: string, size: number, changedAt: number][] = [];
  const visit = (path: string): void => {
    const stats = statIfPresent(join(folder, path));
    if (stats?.isFile()) found.push([path, stats.size, stats.ctimeMs]);
    else if (stats?.isDirectory()) for (const name of readdirSync(join(folder, path)).sort()) visit(`${path}/${name}`);
  };
  companions.subfolders(id).forEach(visit);
  if (found.reduce((sum, [, size]) => sum + size, 0) > MOST_BYTES) {
    throw new CliError(
      "TOO_LARGE",
      `The subagents and tool results are over the limit of ${describeBytes(MOST_BYTES)}`,
    );
  }
  return { folder, paths: found.map(([path]) => path), signature: hashOf(JSON.stringify(found)) };
}

/** Packs the companion files into a tar. Times and modes are fixed, so the same files always give the same bytes. */
export async function packCompanions({ folder, paths }: Companions, redactor: Redactor): Promise<Uint8Array> {
  const { packTar } = await import("modern-tar");
  return packTar(
    paths.map((name) => {
      const body = redactor.bytes(readFileSync(join(folder, name)));
      return { header: { name, size: body.length, mode: 0o600, mtime: new Date(0) }, body };
    }),
  );
}

/**
 * Unpacks what `packCompanions` made. The whole tar is refused if any entry could be written outside the agent's
 * companion folders.
 */
export async function unpackCompanions(
  agent: Agent,
  id: string,
  tar: Uint8Array,
): Promise<[path: string, content: Uint8Array][]> {
  const { unpackTar } = await import("modern-tar");
  const subfolders = agent.transcript.companions?.subfolders(id) ?? [];
  return (await unpackTar(tar, { strict: true })).map(({ header, data }) => {
    const inside =
      subfolders.some((subfolder) => header.name.startsWith(`${subfolder}/`)) &&
      header.name.split("/").every((name) => !/^\.{0,2}$|[\\\0]/.test(name));
    if (header.type === "file" && inside) return [header.name, data ?? new Uint8Array()];
    const message = `The checkpoint holds ${quote(header.name)}, which is no subagent or tool result`;
    throw new CliError("DATA_CORRUPT", message, "Nothing was changed. Try another checkpoint.");
  });
}
