import { firstItems, PAGE } from "../actions/list.js";
import { describeCheckpoint, shortId } from "../base/refs.js";
import { formatTime } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { limitOption, printItems } from "./shared/lists.js";
import { dryRunOption, parseDuration, REF_HELP, sessionOption } from "./shared/options.js";

export const share: Definition = (command) => {
  const create = command
    .command("create", { isDefault: true })
    .description("Print a link that lets anyone who has it read one checkpoint")
    .argument("<ref>", REF_HELP)
    .addOption(sessionOption())
    .option("--name <name>", "what the share is for; its reader does not see this")
    .option("--ttl <duration>", "let it expire after this long (default: 7d)", parseDuration)
    .action(
      withContext(async (context, { name, ttl }: { name?: string; ttl?: number }, ref: string) => {
        const checkpoint = await context.resolve(ref, { exact: true });
        const made = await (await context.client()).shares.create({ checkpoint: checkpoint.id, name, ttlSeconds: ttl });
        const terms = `until ${formatTime(made.expiresAt)}, or \`cairn share revoke ${made.id}\``;
        if (!context.out.json) context.out.note(`This link opens ${describeCheckpoint(checkpoint)} ${terms}.`);
        context.out.result(made, () => [made.url]);
      }),
    );
  addExamples(create, ["cairn share create turn-12 --session run-42 --ttl 1d"]);

  const list = command
    .command("list")
    .description("List shares")
    .addOption(limitOption())
    .action(
      withContext(async (context, { limit }: { limit: number }) => {
        printItems(context.out, await firstItems(context.out, (await context.client()).shares.list(PAGE), limit), {
          ID: (share) => share.id,
          NAME: (share) => share.name ?? "-",
          SESSION: (share) => share.session,
          CHECKPOINT: (share) => shortId(share.checkpoint),
          EXPIRES: (share) => formatTime(share.expiresAt),
        });
      }),
    );
  addExamples(list, ["cairn share list --json"]);

  const revoke = command
    .command("revoke")
    .description("End a share")
    .argument("<id>")
    .addOption(dryRunOption())
    .action(
      withContext(async (context, options: { dryRun?: boolean }, id: string) => {
        const revocation = await (await context.client()).shares.revoke(id, options);
        context.out.result(revocation, () => [`${revocation.dryRun ? "Would revoke" : "Revoked"} ${revocation.id}`]);
      }),
    );
  addExamples(revoke, ["cairn share revoke ID --dry-run"]);
  addExamples(command, ["cairn share turn-12 --session run-42 --ttl 1d", "cairn share list"]);
};
