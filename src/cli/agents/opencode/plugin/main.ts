/*
 * Cairn's plugin for opencode, which has no hooks of the usual kind and no transcript files. The plugin supplies both.
 * It runs inside opencode: the build bundles this folder into one file, and `cairn init opencode` installs that.
 */
import { isMainThread } from "node:worker_threads";
import type { Client, Event } from "./api.js";
import { Recorder } from "./recorder.js";

export interface PluginSettings {
  /** The shell command that runs a hook. */
  command: string;
  /** The MCP server to register, and the command that starts it. */
  mcp?: { name: string; words: string[] };
}

/** `cairn init` writes these above the bundled code. */
declare const SETTINGS: PluginSettings;

type InSession = { sessionID: string };

export async function Cairn({ client, directory }: { client: Client; directory: string }): Promise<object> {
  let isExiting = false;
  function tell(message: string): void {
    if (!message) return;
    // opencode's terminal interface runs plugins in another thread, and what they printed would spoil the screen.
    if (isMainThread) console.error(message);
    if (!isExiting) client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
  }

  const recorder = new Recorder({ client, directory, command: SETTINGS.command, tell });
  let last: Promise<unknown> = Promise.resolve();
  /** Does `work` after all earlier work. It never fails, because opencode would then stop the turn. */
  function inOrder(work: () => unknown): Promise<unknown> {
    last = last.then(work).catch((error) => tell(`Cairn: No checkpoint was saved. ${error?.message ?? error}`));
    return last;
  }

  // opencode waits for a hook, but not for an event. So the checkpoint after a tool call is taken while the model
  // answers, and the next call waits for it only if the model was faster.
  return {
    config(config: { mcp?: object }) {
      const { mcp } = SETTINGS;
      // A server of this name in the user's own settings stays.
      if (mcp) config.mcp = { [mcp.name]: { type: "local", command: mcp.words }, ...config.mcp };
    },
    event: ({ event }: { event: Event }) => void inOrder(() => recorder.handle(event)),
    "chat.message": ({ sessionID }: InSession) => inOrder(() => recorder.prompt(sessionID)),
    "chat.params": async ({ sessionID }: InSession) => void inOrder(() => recorder.beforeRequest(sessionID)),
    "tool.execute.before": ({ sessionID, tool }: InSession & { tool: string }, { args }: { args: unknown }) =>
      inOrder(() => recorder.beforeTool(sessionID, tool, args)),
    "experimental.session.compacting": ({ sessionID }: InSession) =>
      inOrder(() => recorder.beforeCompaction(sessionID)),
    "shell.env": async ({ sessionID }: Partial<InSession>, { env }: { env: Record<string, string> }) => {
      if (sessionID) await inOrder(async () => (env.CAIRN_CONVERSATION = (await recorder.follow(sessionID)).id));
    },
    dispose: () => {
      isExiting = true;
      return inOrder(() => recorder.exit());
    },
  };
}
