import { Option } from "commander";
import type { Checkpoint } from "../../client/index.js";
import { type ListOptions, listCheckpoints } from "../actions/list.js";
import { shortId } from "../base/refs.js";
import { formatBytes, formatTime } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { parseJsonObject } from "./shared/json-option.js";
import { labelsOf, limitOption, printItems } from "./shared/lists.js";
import { repeatable, sessionOption } from "./shared/options.js";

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
    .option("--metadata <json|@file>", "only those whose metadata contains this object", parseJsonObject)
    .addOption(new Option("--order <order>", "asc puts the oldest first").choices(["asc", "desc"]))
    .addOption(limitOption())
    .action(
      withContext(async (context, options: ListOptions) => {
        const { session, head, items } = await listCheckpoints(context, options);
        printItems(context.out, items, {
          ...(session === undefined && { SESSION: (item: Checkpoint) => item.session }),
          "#": (item) => String(item.sequence),
          ID: (item) => shortId(item.id),
          NAME: (item) => item.name ?? "-",
          CREATED: (item) => formatTime(item.createdAt),
          SIZE: (item) => formatBytes(item.size),
          MARKS: (item) => labelsOf(item, head),
        });
      }),
    );
  addExamples(command, [
    "cairn list --session run-42",
    "cairn list --all --tag release --since 2026-12-01",
    `cairn list --metadata '{"trigger":"tests-passed"}' --json`,
  ]);
};
