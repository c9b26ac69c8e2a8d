import { randomBytes } from "node:crypto";
import type { Cairn, Health } from "../../client/index.js";
import { KIB, MIB } from "../../protocol/limits.js";
import { newClient } from "../base/client.js";
import { connection, serverUrl } from "../base/config.js";
import { CliError, failureOf, undefinedOn } from "../base/errors.js";
import { formatBytes } from "../base/text.js";
import { adminClient } from "./admin.js";
import { type Finding, judgeLatency, judgeStatus } from "./doctor-findings.js";

/** The small one stays in D1. The large one goes through an upload to R2, and needs more CPU than the Free plan gives. */
const SIZES = { "small checkpoint": 4 * KIB, "large checkpoint": 8 * MIB };
/** What an interrupted run leaves behind expires after this long. */
const LIFETIME_SECONDS = 3600;
const TIMED_REQUESTS = 3;

/**
 * Checks a deployment from the outside. With an owner's token it saves as that owner, and otherwise as one that it
 * makes and deletes. Only the admin token shows the sweep's state.
 */
export async function examine(options: { url?: string; data?: string }): Promise<{ url: string; findings: Finding[] }> {
  const url = await serverUrl(options.url);
  const findings: Finding[] = [];
  /** Runs one check, and records its failure, so that the others still run. */
  const attempt = <Result>(check: string, work: () => Promise<Result>): Promise<Result | undefined> =>
    work().catch((error) => {
      const { code, message, hint } = failureOf(error);
      findings.push({ check, state: "failed", message, code, fix: hint ?? "The server's log says why." });
      return undefined;
    });

  const timed = await attempt("service", () => timeHealth(newClient({ url, token: "" })));
  if (!timed) return { url, findings };
  findings.push(...judgeLatency(timed.health, timed.roundTripMs));

  const admin = await undefinedOn(adminClient(options), "UNAUTHORIZED");
  const token = (await undefinedOn(connection(url), "UNAUTHORIZED"))?.token;
  await attempt("token", () =>
    asAnOwner(url, token, admin, async (cairn) => {
      const limit = (await cairn.me()).token.session ?? undefined;
      // A limited token's checkpoints go into sub-sessions, and a new sandbox's own session may not exist yet.
      if (limit && !(await undefinedOn(cairn.sessions.get(limit), "NOT_FOUND"))) await cairn.sessions.put(limit);
      for (const [check, size] of Object.entries(SIZES)) {
        const message = await attempt(check, () => saveReadDelete(cairn, limit, size));
        if (message) findings.push({ check, state: "ok", message });
      }
    }),
  );

  const now = Date.parse(timed.health.time ?? "") || Date.now();
  if (admin) await attempt("sweep", async () => findings.push(...judgeStatus(await admin.status(), now)));
  else findings.push({ check: "sweep", state: "warning", message: "Not checked", fix: "Set CAIRN_ADMIN_TOKEN." });
  return { url, findings };
}

/** The fastest of a few requests, since the first also opens the connection. The first release gives only `status`. */
async function timeHealth(cairn: Cairn): Promise<{ health: Partial<Health>; roundTripMs: number }> {
  const timeOne = async (): Promise<{ health: Health; roundTripMs: number }> => {
    const startedAt = performance.now();
    const health = await cairn.health();
    if (health.status !== "ok") throw new CliError("BAD_RESPONSE", `${cairn.url} is not Cairn`, "Check the url.");
    return { health, roundTripMs: Math.round(performance.now() - startedAt) };
  };
  let fastest = await timeOne();
  for (let count = 1; count < TIMED_REQUESTS; count++) {
    const next = await timeOne();
    if (next.roundTripMs < fastest.roundTripMs) fastest = next;
  }
  return fastest;
}

async function asAnOwner(
  url: string,
  token: string | undefined,
  admin: Cairn["admin"] | undefined,
  work: (cairn: Cairn) => Promise<void>,
): Promise<void> {
  if (token) return work(newClient({ url, token }));
  if (!admin)
    throw new CliError("UNAUTHORIZED", `There is no token for ${url}`, "Set CAIRN_ADMIN_TOKEN or CAIRN_TOKEN.");
  const made = await admin.owners.create({ name: `doctor-${randomBytes(6).toString("hex")}` });
  try {
    await work(newClient({ url, token: made.token }));
  } finally {
    await admin.owners.delete(made.owner.id);
  }
}

/** Takes random bytes through a checkpoint's life, in a session of their own, and says how long each step took. */
async function saveReadDelete(cairn: Cairn, parentSession: string | undefined, size: number): Promise<string> {
  const session = `${parentSession ? `${parentSession}/` : ""}doctor-${randomBytes(6).toString("hex")}`;
  const bytes = randomBytes(size);
  const times: string[] = [];
  const timed = async <Result>(step: string, work: () => Promise<Result>): Promise<Result> => {
    const startedAt = performance.now();
    const result = await work();
    times.push(`${step} in ${Math.round(performance.now() - startedAt)} ms`);
    return result;
  };

  const handle = cairn.session(session, parentSession ? { parentSession } : {});
  const { id } = await timed("saved", () => handle.save({ bytes }, { ttlSeconds: LIFETIME_SECONDS }));
  let mayDelete: unknown;
  try {
    if (!bytes.equals(await timed("read", () => cairn.checkpoints.readPart(id, "bytes"))))
      throw new CliError("DATA_CORRUPT", "Other bytes came back than were saved");
  } finally {
    mayDelete = await undefinedOn(
      timed("deleted", () => cairn.sessions.delete(session)),
      "FORBIDDEN",
    );
  }
  if (!mayDelete) times.push("left to expire in an hour, as this token may not delete");
  else if (await undefinedOn(cairn.checkpoints.get(id), "NOT_FOUND"))
    throw new CliError("FAILED", "The checkpoint can still be read after it was deleted");
  return `${formatBytes(size)} ${times.join(", ")}`;
}
