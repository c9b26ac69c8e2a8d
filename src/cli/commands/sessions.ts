import { type Command, InvalidArgumentError, Option } from "commander";
import type { PolicyPreview, Session, SessionListParams, SessionStatus, SessionUpdate } from "../../client/index.js";
import { SESSION_STATUSES } from "../../protocol/statuses.js";
import { firstItems, PAGE } from "../actions/list.js";
import { type RedactOption, redactValue } from "../actions/redaction.js";
import { formatBytes, formatDuration, formatExpiry, formatTime, plural } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { parseJsonObject } from "./shared/json-option.js";
import { fieldLines, limitOption, objectText, printItems } from "./shared/lists.js";
import { clearable, dryRunOption, orNull, parseCount, parseDuration, repeatablePair } from "./shared/options.js";
import { noRedactOption } from "./shared/rule-options.js";

type LabelOption = { label?: [string, string][] };

const labelOption = (description: string): Option =>
  new Option("--label <name=value>", `${description} (repeatable)`).argParser(repeatablePair);
const labelsOf = ({ label }: LabelOption): Pick<SessionListParams, "labels"> =>
  label ? { labels: Object.fromEntries(label) } : {};

function parseStatuses(text: string, earlier: SessionStatus[] = []): SessionStatus[] {
  const statuses = text.split(",").map((given) => SESSION_STATUSES.find((status) => status === given.trim()));
  if (statuses.includes(undefined))
    throw new InvalidArgumentError(`Allowed choices are ${SESSION_STATUSES.join(", ")}.`);
  return [...earlier, ...(statuses as SessionStatus[])];
}

export const sessions: Definition = (command) => {
  defineList(command.command("list", { isDefault: true }));
  defineShow(command.command("show"));
  defineSet(command.command("set"));
  defineDelete(command.command("delete"));
  defineErase(command.command("erase"));
  addExamples(command, ["cairn sessions --status waiting,failed", "cairn sessions show run-42"]);
};

function defineList(command: Command): void {
  command
    .description("List sessions")
    .option("--status <statuses>", `only those with one of these: ${SESSION_STATUSES.join(", ")}`, parseStatuses)
    .addOption(labelOption("only those with this label"))
    .option("--agent <agent>", "only this agent's")
    .option("--search <text>", "only those whose id or agent contains this")
    .option("--prefix <text>", "only those whose id starts with this")
    .option("--parent-session <session>", "only its sub-sessions")
    .option("--forked-from <id>", "only the forks of this session or checkpoint")
    .option("--since <time>", "last active at or after this ISO 8601 date or time")
    .option("--until <time>", "last active before this ISO 8601 date or time")
    .option("--metadata <json|@file>", "only those whose metadata contains this object", parseJsonObject)
    .addOption(limitOption())
    .action(
      withContext(
        async (context, { limit, label, ...filters }: SessionListParams & LabelOption & { limit: number }) => {
          const list = (await context.client()).sessions.list({ ...filters, ...labelsOf({ label }), ...PAGE });
          printItems(context.out, await firstItems(context.out, list, limit), {
            SESSION: (session) => session.id,
            AGENT: (session) => session.agent ?? "-",
            STATUS: (session) => session.status,
            CHECKPOINTS: (session) => String(session.checkpointCount),
            SIZE: (session) => formatBytes(session.size),
            "LAST ACTIVE": (session) => formatTime(session.lastActivityAt),
          });
        },
      ),
    );
  addExamples(command, [
    "cairn sessions list --agent claude-code --since 2026-12-01",
    "cairn sessions list --label user_id=42",
  ]);
}

function defineShow(command: Command): void {
  command
    .description("Show a session")
    .argument("[session]", "the session (default: CAIRN_SESSION, else the token's)")
    .action(
      withContext(async (context, _options, id: string | undefined) => {
        const session = await (await context.client()).sessions.get(id ?? (await context.session()));
        context.out.result(session, () => describe(session));
      }),
    );
  addExamples(command, ["cairn sessions show run-42 --json"]);
}

interface SetOptions
  extends RedactOption,
    LabelOption,
    Pick<SessionUpdate, "agent" | "status" | "vars" | "metadata" | "parentSession"> {
  maxAge?: number | "none";
  maxCount?: number | "none";
  dryRun?: boolean;
}

function defineSet(command: Command): void {
  command
    .description("Create or change a session. What is not given is kept.")
    .argument("<session>")
    .option("--agent <agent>", "the agent's name")
    .addOption(new Option("--status <status>", "its status").choices(SESSION_STATUSES))
    .addOption(labelOption("its labels, in place of those that it has"))
    .option("--vars <json|@file>", "the vars that its checkpoints start with", parseJsonObject)
    .option("--metadata <json|@file>", "its metadata", parseJsonObject)
    .option("--parent-session <session>", "the session that it belongs to")
    .option(
      "--max-age <duration>",
      "keep checkpoints this long, such as 7d; `none` clears it",
      clearable(parseDuration),
    )
    .option("--max-count <count>", "keep only the newest; `none` clears it", clearable(parseCount))
    .addOption(noRedactOption())
    .addOption(dryRunOption())
    .action(
      withContext(async (context, { maxAge, maxCount, dryRun, redact, label, ...given }: SetOptions, id: string) => {
        const fields = redactValue(context.reporter, { redact }, given);
        const { sessions } = await context.client();
        const update = {
          ...fields,
          ...labelsOf({ label }),
          retention: { maxAgeSeconds: orNull(maxAge), maxCount: orNull(maxCount) },
        };
        if (dryRun) {
          const preview = await sessions.preview(id, update);
          return context.out.result(preview, () => describePreview(preview));
        }
        const session = await sessions.put(id, update);
        context.out.result(session, () => describe(session));
      }),
    );
  addExamples(command, [
    "cairn sessions set run-42 --status completed",
    "cairn sessions set run-42 --max-age 7d --dry-run",
  ]);
}

function defineDelete(command: Command): void {
  command
    .description("Delete a session for good, with its checkpoints and sub-sessions")
    .argument("<session>")
    .option("--forks", "also delete the sessions that were forked from it")
    .option("--force", "delete pinned checkpoints too")
    .addOption(dryRunOption())
    .action(
      withContext(async (context, options: { forks?: boolean; force?: boolean; dryRun?: boolean }, id: string) => {
        const deletion = await (await context.client()).sessions.delete(id, options);
        context.out.result(deletion, () => [describeDeletion(deletion)]);
      }),
    );
  addExamples(command, ["cairn sessions delete run-42 --dry-run"]);
}

function defineErase(command: Command): void {
  type EraseOptions = Required<LabelOption> & { force?: boolean; dryRun?: boolean };
  command
    .description("Delete for good the sessions that have some labels, with their sub-sessions and forks")
    .addOption(labelOption("a label that they have").makeOptionMandatory())
    .option("--force", "delete pinned checkpoints too")
    .addOption(dryRunOption())
    .action(
      withContext(async (context, { label, force, dryRun }: EraseOptions) => {
        const { sessions } = await context.client();
        const erasure = await sessions.erase({ labels: Object.fromEntries(label) }, { force, dryRun });
        context.out.result(erasure, () => [
          ...erasure.ids,
          ...(erasure.sessions > erasure.ids.length ? ["..."] : []),
          describeDeletion(erasure),
          ...(erasure.more ? ["More sessions have these labels than a dry run counts."] : []),
        ]);
      }),
    );
  addExamples(command, ["cairn sessions erase --label user_id=42 --dry-run"]);
}

export function describeDeletion(deletion: { dryRun: boolean; sessions: number; checkpoints: number }): string {
  const { dryRun, sessions, checkpoints } = deletion;
  return `${dryRun ? "Would delete" : "Deleted"} ${plural(sessions, "session")} and ${plural(checkpoints, "checkpoint")}.`;
}

export function describePreview({ checkpoints, more }: PolicyPreview): string[] {
  return [`This would remove ${more ? "more than " : ""}${plural(checkpoints, "checkpoint")}.`];
}

function describe(session: Session): string[] {
  const { forkedFrom, retention } = session;
  return fieldLines({
    session: session.id,
    agent: session.agent,
    status: session.status,
    labels: objectText(session.labels),
    head: session.head,
    checkpoints: session.checkpointCount,
    size: formatBytes(session.size),
    "parent session": session.parentSession,
    "forked from": forkedFrom && `${forkedFrom.checkpoint} of ${forkedFrom.session}`,
    created: formatTime(session.createdAt),
    "last active": formatTime(session.lastActivityAt),
    "head expires": session.head && formatExpiry(session.expiresAt),
    "max age": retention.maxAgeSeconds && formatDuration(retention.maxAgeSeconds),
    "max count": retention.maxCount,
    metadata: objectText(session.metadata),
    vars: objectText(session.vars),
  });
}
