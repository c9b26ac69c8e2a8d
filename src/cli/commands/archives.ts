import { createReadStream, existsSync, openAsBlob, statSync } from "node:fs";
import { resolve } from "node:path";
import type { ByteSource } from "../../client/index.js";
import { CliError } from "../base/errors.js";
import { replaceFile } from "../base/files.js";
import { formatBytes, plural } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { REF_HELP, sessionOption } from "./shared/options.js";

export const exportArchive: Definition = (command) => {
  command
    .description("Write an archive of one checkpoint or, without a REF, of the session and its sub-sessions.")
    .argument("[ref]", REF_HELP)
    .addOption(sessionOption())
    .option("-o, --out <file>", "the file to write (default: standard output, unless that is a terminal)")
    .option("--force", "replace the file if it exists")
    .action(
      withContext(async (context, options: { out?: string; force?: boolean }, ref: string | undefined) => {
        const { out } = context;
        const file = options.out === undefined || options.out === "-" ? undefined : resolve(options.out);
        if (!file && (process.stdout.isTTY || out.json)) {
          throw new CliError("USAGE", "An archive is binary, so it needs a file or a pipe", "Add --out FILE.cairn.");
        }
        if (file && existsSync(file) && !(options.force && statSync(file).isFile())) {
          throw new CliError("CONFLICT", `${file} exists`, "--force replaces a file.");
        }
        const cairn = await context.client();
        const progress = out.progress("Exporting");
        const exportOptions = { onProgress: ({ bytes }: { bytes: number }) => progress(bytes) };
        const archive =
          ref === undefined
            ? await cairn.sessions.export(await context.session(), exportOptions)
            : await cairn.checkpoints.export((await context.resolve(ref)).id, exportOptions);
        if (!file) return out.bytes(archive);
        await replaceFile(file, archive);
        const { size } = statSync(file);
        out.result({ file, size }, () => [`Wrote ${file} (${formatBytes(size)})`]);
      }),
    );
  addExamples(command, [
    "cairn export --session run-42 --out run-42.cairn",
    "cairn export turn-12 --session run-42 | cairn import - --url https://other.example.com",
  ]);
};

export const importArchive: Definition = (command) => {
  command
    .description("Read an archive into a new session, which appears whole or not at all. Doing it twice adds nothing.")
    .argument("<file>", "the archive, or - for standard input")
    .option("-s, --session <session>", "the new session's name (default: its name in the archive)")
    .option("--parent-session <session>", "make it a sub-session of this one")
    .action(
      withContext(async (context, options: { session?: string; parentSession?: string }, file: string) => {
        const { out } = context;
        const source = await openArchive(file);
        const [uploading, reading] = [out.progress("Uploading"), out.progress("Importing")];
        const result = await (await context.client()).import(source, {
          ...options,
          onProgress: ({ bytes, total }) => uploading(bytes, total),
          onPending: ({ bytesRead, bytesTotal }) => reading(bytesRead, bytesTotal),
        });
        out.result(result, () => [
          result.status === "duplicate"
            ? `Session ${result.session} already holds this archive.`
            : `Imported ${plural(result.checkpoints, "checkpoint")} as session ${result.session}`,
        ]);
      }),
    );
  addExamples(command, ["cairn import run-42.cairn", "cairn import run-42.cairn --session run-42-copy"]);
};

async function openArchive(file: string): Promise<ByteSource> {
  if (file === "-") return process.stdin;
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats || stats.isDirectory())
    throw new CliError("USAGE", `${file} is not a file`, "`cairn export` writes archives.");
  // A pipe, as in `<(curl …)`, is streamed, because a blob needs a known size.
  return stats.isFile() ? openAsBlob(file) : createReadStream(file);
}
