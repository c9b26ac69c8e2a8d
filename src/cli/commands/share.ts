import { action, type Definition, examples } from "../frame/command.js";
import { limitOption, PAGE, printItems, take } from "../frame/listing.js";
import { dryRunOption, parseDuration, REF_HELP, sessionOption } from "../frame/options.js";
import { describeCheckpoint, shortId } from "../frame/refs.js";
import { formatTime } from "../frame/text.js";

export const share: Definition = (command) => {
  const create = command
    .command("create", { isDefault: true })
    .description("Print a link that lets anyone who has it read one checkpoint")
    .argument("<ref>", REF_HELP)
    .addOption(sessionOption())
    .option("--name <name>", "what the share is for; its reader does not see this")
    .option("--ttl <duration>", "let it expire after this long (default: 7d)", parseDuration)
    .action(
      action(async (context, { name, ttl }: { name?: string; ttl?: number }, ref: string) => {
        const checkpoint = await context.resolve(ref);
        const made = await (await context.client()).shares.create({ checkpoint: checkpoint.id, name, ttlSeconds: ttl });
        const terms = `until ${formatTime(made.expiresAt)}, or \`cairn share revoke ${made.id}\``;
        if (!context.out.json) context.out.note(`This link opens ${describeCheckpoint(checkpoint)} ${terms}.`);
        context.out.result(made, () => [made.url]);
      }),
    );
  examples(create, ["cairn share create turn-12 --session run-42 --ttl 1d"]);

  const list = command
    .command("list")
    .description("List shares")
    .addOption(limitOption())
    .action(
      action(async (context, { limit }: { limit: number }) => {
        printItems(context.out, await take(context.out, (await context.client()).shares.list(PAGE), limit), {
          ID: (share) => share.id,
          NAME: (share) => share.name ?? "-",
          SESSION: (share) => share.session,
          CHECKPOINT: (share) => shortId(share.checkpoint),
          EXPIRES: (share) => formatTime(share.expiresAt),
        });
      }),
    );
  examples(list, ["cairn share list --json"]);

  const revoke = command
    .command("revoke")
    .description("End a share")
    .argument("<id>")
    .addOption(dryRunOption())
    .action(
      action(async (context, options: { dryRun?: boolean }, id: string) => {
        const revocation = await (await context.client()).shares.revoke(id, options);
        context.out.result(revocation, () => [`${revocation.dryRun ? "Would revoke" : "Revoked"} ${revocation.id}`]);
      }),
    );
  examples(revoke, ["cairn share revoke ID --dry-run"]);
  examples(command, ["cairn share turn-12 --session run-42 --ttl 1d", "cairn share list"]);
};
