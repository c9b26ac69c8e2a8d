import { join, resolve } from "node:path";
import { Option } from "commander";
import { shellWord } from "../../formats/text/shell.js";
import { type HookOptions, volumesOf } from "../agents/claude/conversation.js";
import {
  applyChange,
  type Change,
  installedCommands,
  planSettings,
  planSkill,
  programCommand,
} from "../agents/claude/settings.js";
import { credentialOf, limitOf } from "../agents/queue/send.js";
import { action, type Definition, examples } from "../frame/command.js";
import { connection, serverUrl } from "../frame/config.js";
import type { Context } from "../frame/context.js";
import { CliError, failureOf } from "../frame/errors.js";
import { checkStateFolder, claudeConfigFolder } from "../frame/files.js";
import { dryRunOption } from "../frame/options.js";
import { addHookOptions, agentArgument } from "./hook.js";

interface Options extends HookOptions {
  local?: boolean;
  user?: boolean;
  remove?: boolean;
  check: boolean;
  dryRun?: boolean;
}

export const init: Definition = (command) => {
  command
    .description("Add Cairn's hooks and /checkpoint to the Claude Code settings of this folder. The rest is kept.")
    .addArgument(agentArgument())
    .option("--local", "use .claude/settings.local.json, which is not shared through git")
    .addOption(new Option("--user", "use your own settings, for every project").conflicts("local"));
  addHookOptions(command)
    .option("--no-check", "do not ask the server whether the token can save, as when building an image")
    .option("--remove", "take the hooks and /checkpoint out again")
    .addOption(dryRunOption())
    .action(action(run));
  examples(command, ["cairn init claude", "cairn init claude --user --redact", "cairn init claude --remove"]);
};

async function run(context: Context, options: Options): Promise<void> {
  const { out } = context;
  const { remove, dryRun = false } = options;
  // What every hook would refuse is refused now.
  volumesOf({ project: resolve("."), options });
  const folder = options.user ? claudeConfigFolder() : resolve(".claude");
  const [shared, local] = [join(folder, "settings.json"), join(folder, "settings.local.json")];
  const [settings, other] = options.local ? [local, shared] : [shared, local];
  const program = remove ? undefined : programCommand();
  const url = context.options.url && (await serverUrl(context.options.url));
  const command = program && [program, "hook claude", ...flagsOf(options, url).map(shellWord)].join(" ");
  // A folder's two settings files share one /checkpoint, which goes with the last of their hooks.
  const stillUsed = remove && (await installedCommands(other)).length > 0;
  if (stillUsed) out.note(`${other} has Cairn's hooks, so /checkpoint stays.`);
  const skill = stillUsed
    ? undefined
    : planSkill(folder, program && url ? `${program} --url ${shellWord(url)}` : program);
  if (skill === "taken") out.warn(`${join(folder, "skills", "checkpoint")} is your own, so /checkpoint was not added.`);
  const changes = [await planSettings(settings, command), skill].filter(
    (change): change is Change => typeof change === "object",
  );
  const destination = options.check && !remove ? await checkAccess(context) : undefined;

  if (!dryRun) for (const change of changes) await applyChange(change, folder);
  const verb = ({ content }: Change): string =>
    content === undefined ? (dryRun ? "Would remove" : "Removed") : dryRun ? "Would write" : "Wrote";
  const changed = changes.map(({ path }) => path);
  out.result({ settings, command: command ?? null, changed, session: destination?.session ?? null, dryRun }, () => [
    ...changes.map((change) => `${verb(change)} ${change.path}`),
    ...(changes.length > 0 ? [] : [remove ? `${settings} has no hooks of Cairn's.` : `${settings} is already set up.`]),
    ...(destination
      ? [
          `Checkpoints go to ${destination.url}, in ${destination.session ? `session ${destination.session}` : "a session for each conversation"}.`,
        ]
      : []),
  ]);
}

function flagsOf({ redact, workspace, maxFileSize, allowSecret }: Options, url: string | undefined): string[] {
  return [
    ...(url ? ["--url", url] : []),
    ...(redact ? ["--redact"] : []),
    ...(workspace === false ? ["--no-workspace"] : (workspace ?? []).flatMap((folder) => ["--workspace", folder])),
    ...(maxFileSize === undefined ? [] : ["--max-file-size", String(maxFileSize)]),
    ...(allowSecret ?? []).flatMap((pattern) => ["--allow-secret", pattern]),
  ];
}

/** A hook keeps quiet about much, so whatever would stop it from saving is found now. */
async function checkAccess(context: Context): Promise<{ url: string; session: string | undefined }> {
  try {
    const cairn = await context.client();
    const { scopes } = (await cairn.me()).token;
    const missing = (["read", "write"] as const).filter((scope) => !scopes.includes(scope));
    if (missing.length > 0) {
      const hint = "`cairn tokens create` makes one with both read and write.";
      throw new CliError("FORBIDDEN", `The token lacks the scope ${missing.join(" and ")}`, hint);
    }
    const limit = await limitOf(cairn, credentialOf(await connection(context.options.url)));
    const session = process.env.CAIRN_SESSION || limit || undefined;
    if (session !== undefined) await cairn.sessions.preview(session, {});
    await checkStateFolder();
    return { url: cairn.url, session };
  } catch (error) {
    const { code, message, hint = "" } = failureOf(error);
    const advice = `${hint} Nothing was changed; --no-check installs the hooks regardless.`.trim();
    throw new CliError(code, `The hooks could not save: ${message}`, advice, error);
  }
}
