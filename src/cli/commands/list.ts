import { Option } from "commander";
import type { Checkpoint, CheckpointListParams } from "../../client/index.js";
import { action, type Definition, examples } from "../frame/command.js";
import { limitOption, PAGE, printItems, take } from "../frame/listing.js";
import { parseJsonObject, repeatable, sessionOption } from "../frame/options.js";
import { shortId } from "../frame/refs.js";
import { formatBytes, formatTime } from "../frame/text.js";

interface Options extends CheckpointListParams {
  all?: boolean;
  limit: number;
}

/** `head, pinned, TAG…`: what sets a checkpoint apart in a list. */
export function marksOf({ id, pinned, tags }: Checkpoint, head: string | null): string {
  return [...(id === head ? ["head"] : []), ...(pinned ? ["pinned"] : []), ...tags].join(", ");
}

export const list: Definition = (command) => {
  command
    .description("List checkpoints, newest first: those of the selected session, or else all.")
    .addOption(sessionOption())
    .addOption(new Option("-a, --all", "list every session's, whatever CAIRN_SESSION is").conflicts("session"))
    .option("--name <name>", "only those with this name")
    .option("--tag <tag>", "only those with this tag; repeatable", repeatable)
    .option("--agent <agent>", "only those of this agent's sessions")
    .option("--message-id <id>", "only those saved at this message")
    .option("--pinned", "only pinned ones")
    .option("--since <time>", "created at or after this ISO 8601 date or time")
    .option("--until <time>", "created before this ISO 8601 date or time")
    .option("--metadata <json>", "only those whose metadata contains this object", parseJsonObject)
    .addOption(new Option("--order <order>", "asc puts the oldest first").choices(["asc", "desc"]))
    .addOption(limitOption())
    .action(
      action(async (context, { all, limit, ...filters }: Options) => {
        const cairn = await context.client();
        const session = all ? undefined : await context.optionalSession();
        const head = session === undefined ? null : (await cairn.sessions.get(session)).head;
        const items = await take(context.out, cairn.checkpoints.list({ ...filters, session, ...PAGE }), limit);
        printItems(context.out, items, {
          ...(session === undefined && { SESSION: (item: Checkpoint) => item.session }),
          "#": (item) => String(item.sequence),
          ID: (item) => shortId(item.id),
          NAME: (item) => item.name ?? "-",
          CREATED: (item) => formatTime(item.createdAt),
          SIZE: (item) => formatBytes(item.size),
          MARKS: (item) => marksOf(item, head),
        });
      }),
    );
  examples(command, [
    "cairn list --session run-42",
    "cairn list --all --tag release --since 2026-12-01",
    `cairn list --metadata '{"trigger":"tests-passed"}' --json`,
  ]);
};
