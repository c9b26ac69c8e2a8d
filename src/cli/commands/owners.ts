import type { Command } from "commander";
import type { Move, Owner, OwnerUpdate } from "../../client/index.js";
import { adminClient } from "../actions/admin.js";
import { firstItems, PAGE } from "../actions/list.js";
import { formatBytes, formatDuration, formatTime, plural } from "../base/text.js";
import { describeDeletion, describePreview } from "./sessions.js";
import { addExamples, withContext } from "./shared/definition.js";
import { fieldLines, limitOption, printItems } from "./shared/lists.js";
import {
  clearable,
  databaseOption,
  dryRunOption,
  orNull,
  parseCount,
  parseDatabase,
  parseDuration,
  parseSize,
} from "./shared/options.js";
import { printNewToken, type TokenOptions, tokenOptions, tokenRequest } from "./tokens.js";

type Policy = Partial<Record<"maxAge" | "ceiling" | "quotaBytes" | "quotaCheckpoints", number | "none">>;

function addPolicyOptions(command: Command): Command {
  return command
    .option("--max-age <duration>", "keep checkpoints this long by default; `none` clears it", clearable(parseDuration))
    .option("--ceiling <duration>", "keep nothing longer, pinned or not; `none` clears it", clearable(parseDuration))
    .option("--quota-bytes <size>", "the most stored bytes; `none` clears it", clearable(parseSize))
    .option("--quota-checkpoints <count>", "the most checkpoints; `none` clears it", clearable(parseCount));
}

const updateOf = ({ maxAge, ceiling, quotaBytes, quotaCheckpoints }: Policy): OwnerUpdate => ({
  retention: { maxAgeSeconds: orNull(maxAge), ceilingSeconds: orNull(ceiling) },
  quota: { bytes: orNull(quotaBytes), checkpoints: orNull(quotaCheckpoints) },
});

export function defineOwners(command: Command): void {
  command.description("List, create, change, move and delete owners");
  const subcommand = (usage: string, description: string, example: string): Command =>
    addExamples(command.command(usage, { isDefault: usage === "list" }), [`cairn admin owners ${example}`]).description(
      description,
    );

  subcommand("list", "List owners", "list --json")
    .addOption(limitOption())
    .addOption(databaseOption("only those that live in this database"))
    .action(
      withContext(async (context, { limit, database }: { limit: number; database?: number }) => {
        printItems(
          context.out,
          await firstItems(context.out, (await adminClient(context.options)).owners.list({ ...PAGE, database }), limit),
          {
            ID: (owner) => owner.id,
            NAME: (owner) => owner.name,
            DATABASE: (owner) => String(owner.database),
            CREATED: (owner) => formatTime(owner.createdAt),
          },
        );
      }),
    );

  subcommand("show <id>", "Show an owner's retention and quota", "show ID").action(
    withContext(async (context, _options, id: string) => {
      const owner = await (await adminClient(context.options)).owners.get(id);
      context.out.result(owner, () => describe(owner));
    }),
  );

  addPolicyOptions(subcommand("create <name>", "Make an owner, and print its first token", "create acme --max-age 90d"))
    .addOption(databaseOption("the database that it lives in (default: the emptiest)"))
    .action(
      withContext(async (context, { database, ...policy }: Policy & { database?: number }, name: string) => {
        const created = await (await adminClient(context.options)).owners.create({
          ...updateOf(policy),
          name,
          database,
        });
        if (!context.out.json) context.out.note(`Made owner ${created.owner.id}. Its token is shown only this once.`);
        context.out.result(created, () => [created.token]);
      }),
    );

  addPolicyOptions(subcommand("set <id>", "Change an owner. What is not given is kept.", "set ID --quota-bytes 10GB"))
    .option("--name <name>", "rename it")
    .addOption(dryRunOption())
    .action(
      withContext(async (context, options: Policy & { name?: string; dryRun?: boolean }, id: string) => {
        const { owners } = await adminClient(context.options);
        const update = { ...updateOf(options), name: options.name };
        if (options.dryRun) {
          const preview = await owners.preview(id, update);
          return context.out.result(preview, () => describePreview(preview));
        }
        const owner = await owners.update(id, update);
        context.out.result(owner, () => describe(owner));
      }),
    );

  tokenOptions(subcommand("token <id>", "Make a token for an owner", "token ID --ttl 1d")).action(
    withContext(async (context, options: TokenOptions, id: string) => {
      printNewToken(
        context.out,
        await (await adminClient(context.options)).owners.createToken(id, tokenRequest(options)),
      );
    }),
  );

  subcommand(
    "move <id>",
    "Move an owner to another database. Its writes wait while its rows are copied.",
    "move ID --to 2",
  )
    .requiredOption("--to <number>", "the database; the one that it is still in cancels a move", parseDatabase)
    .action(
      withContext(async (context, { to }: { to: number }, id: string) => {
        const { owners } = await adminClient(context.options);
        const move = await owners.move(id, to, { onProgress: (step) => context.out.note(describeProgress(step)) });
        context.out.result(move, () => [`Owner ${id} lives in database ${to}.`]);
      }),
    );

  subcommand("delete <id>", "Delete an owner and all its data, for good", "delete ID --dry-run")
    .option("--force", "delete pinned checkpoints too")
    .addOption(dryRunOption())
    .action(
      withContext(async (context, options: { force?: boolean; dryRun?: boolean }, id: string) => {
        const deletion = await (await adminClient(context.options)).owners.delete(id, options);
        context.out.result(deletion, () => [describeDeletion(deletion)]);
      }),
    );
  addExamples(command, ["cairn admin owners", "cairn admin owners create acme"]);
}

function describeProgress({ phase, database, rows, progress }: Move): string {
  const done = `${plural(rows, "row")}, ${Math.floor(progress * 100)}% of the tables`;
  if (phase === "copying") return `Copying, while its writes wait: ${done}`;
  if (phase === "clearing") return `It works in database ${database}. Clearing the other: ${done}`;
  return "Finishing an earlier move";
}

function describe({ id, name, database, createdAt, retention, quota }: Owner): string[] {
  return fieldLines({
    id,
    name,
    database,
    created: formatTime(createdAt),
    "max age": retention.maxAgeSeconds && formatDuration(retention.maxAgeSeconds),
    ceiling: retention.ceilingSeconds && formatDuration(retention.ceilingSeconds),
    "quota of bytes": quota.bytes !== null && formatBytes(quota.bytes),
    "quota of checkpoints": quota.checkpoints,
  });
}
