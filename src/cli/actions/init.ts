import { dirname } from "node:path";
import { shellWord } from "../../formats/text/shell.js";
import type { Agent } from "../agents/core/agent.js";
import { type HookOptions, volumesOf, whyFilesAreNotSaved } from "../agents/core/conversation.js";
import { applyChange, type FileChange, programCommand, programWords } from "../agents/core/install.js";
import { planSlashCommand } from "../agents/core/slash-command.js";
import { tokenHashOf, tokenSessionOf } from "../agents/queue/token-session.js";
import { connection, serverUrl } from "../base/config.js";
import { realPath } from "../base/disk.js";
import { CliError, failureOf } from "../base/errors.js";
import { checkStateFolder } from "../base/folders.js";
import { isHomeOrAbove } from "../base/home.js";
import type { ActionContext } from "./context.js";

export interface InitOptions extends HookOptions {
  local?: boolean;
  user?: boolean;
  mcp?: boolean;
  remove?: boolean;
  check: boolean;
  dryRun?: boolean;
}

export interface InitResult {
  /** The path of the settings file. */
  settings: string;
  /** What the hooks run. Absent if they are removed. */
  command?: string;
  changes: FileChange[];
  /** Where checkpoints will go. Absent if the server was not asked. */
  destination?: { url: string; session: string | undefined };
}

/** Adds Cairn's hooks and `/checkpoint` to an agent's settings, or removes them. */
export async function installHooks(context: ActionContext, agent: Agent, options: InitOptions): Promise<InitResult> {
  const { reporter } = context;
  const { remove, dryRun = false } = options;
  // This throws for a `--workspace` that is not valid. Otherwise the hooks would be installed, and each would then
  // fail.
  const here = { project: realPath("."), options };
  volumesOf(here);
  if (!remove && !options.user && (options.workspace || isHomeOrAbove(here.project))) {
    const why = whyFilesAreNotSaved(agent, here);
    if (why) reporter.warn(why);
  }
  const files = agent.hooks.files(here.project);
  const settings = options.user ? files.user : options.local ? files.local : files.project;
  if (!settings) throw new CliError("USAGE", `${agent.title} has no local settings, so --local cannot be used`);
  const program = remove ? undefined : programCommand();
  const url = context.selection.url && (await serverUrl(context.selection.url));
  const command = program && [program, "hook", agent.id, ...flagsOf(options, url).map(shellWord)].join(" ");
  // The two settings files of a project share one /checkpoint, so it is removed only when neither has Cairn's hooks.
  const other = options.user ? undefined : options.local ? files.project : files.local;
  const stillUsed = remove && other && (await agent.hooks.installedCommands(other)).length > 0;
  if (stillUsed) reporter.note(`${other} has Cairn's hooks, so /checkpoint stays.`);
  const slashCommand = stillUsed
    ? undefined
    : planSlashCommand(agent, settings, program && url ? `${program} --url ${shellWord(url)}` : program);
  if (slashCommand && "taken" in slashCommand)
    reporter.warn(`${slashCommand.taken} is your own, so /checkpoint was not added.`);
  const mcp =
    options.mcp && !remove
      ? [...programWords(), "mcp", "--agent", agent.id, ...(url ? ["--url", url] : [])]
      : undefined;
  const changes = [...(await agent.hooks.plan(settings, command, mcp)), slashCommand].filter(
    (change): change is FileChange => change !== undefined && "path" in change,
  );
  const destination = options.check && !remove ? await checkAccess(context) : undefined;

  const agentFolder = (agent.hooks.folderOf ?? dirname)(settings);
  if (!dryRun) for (const change of changes) await applyChange(change, agentFolder);
  if (!remove && agent.hooks.afterInstall) reporter.note(agent.hooks.afterInstall);
  return { settings, command, changes, destination };
}

function flagsOf({ redact, workspace, maxFileSize, allowSecret }: InitOptions, url: string | undefined): string[] {
  return [
    ...(url ? ["--url", url] : []),
    ...(redact === false ? ["--no-redact"] : []),
    ...(workspace === false ? ["--no-workspace"] : (workspace ?? []).flatMap((folder) => ["--workspace", folder])),
    ...(maxFileSize === undefined ? [] : ["--max-file-size", String(maxFileSize)]),
    ...(allowSecret ?? []).flatMap((pattern) => ["--allow-secret", pattern]),
  ];
}

/**
 * Checks that the hooks will be able to save: the token, its scopes, its session and the state folder. Hooks report
 * little while an agent runs, so such problems are best found when they are installed.
 */
async function checkAccess(context: ActionContext): Promise<{ url: string; session: string | undefined }> {
  try {
    const cairn = await context.client();
    const { scopes } = (await cairn.me()).token;
    const missing = (["read", "write"] as const).filter((scope) => !scopes.includes(scope));
    if (missing.length > 0) {
      const hint = "`cairn tokens create` makes one with both read and write.";
      throw new CliError("FORBIDDEN", `The token lacks the scope ${missing.join(" and ")}`, hint);
    }
    const tokenSession = await tokenSessionOf(cairn, tokenHashOf(await connection(context.selection.url)));
    const session = process.env.CAIRN_SESSION || tokenSession || undefined;
    if (session !== undefined) await cairn.sessions.preview(session, {});
    await checkStateFolder();
    return { url: cairn.url, session };
  } catch (error) {
    const { code, message, hint = "" } = failureOf(error);
    const advice = `${hint} Nothing was changed; --no-check installs the hooks regardless.`.trim();
    throw new CliError(code, `The hooks could not save: ${message}`, advice, error);
  }
}
