import type { Definition } from "./shared/definition.js";

type CommandEntry = [name: string, summary: string, load: () => Promise<Definition>];

/** Every command, in the order of the help. A command's code is loaded only when it is asked for. */
export const COMMANDS: CommandEntry[] = [
  // Workspaces
  ["save", "Save files and workspaces as a checkpoint", async () => (await import("./save.js")).save],
  ["restore", "Bring back a checkpoint's workspaces and parts", async () => (await import("./restore.js")).restore],
  ["prev", "Restore the checkpoint before the head", async () => (await import("./prev-next.js")).prev],
  ["next", "Restore the checkpoint after the head", async () => (await import("./prev-next.js")).next],
  ["undo", "Take back the last restore", async () => (await import("./undo.js")).undo],
  ["redo", "Take back the last undo", async () => (await import("./undo.js")).redo],

  // Coding agents
  ["init", "Add hooks that checkpoint a coding agent", async () => (await import("./init.js")).init],
  [
    "resume",
    "Bring back a coding agent's conversation and its files",
    async () => (await import("./resume.js")).resume,
  ],
  ["flush", "Send the checkpoints that hooks have queued", async () => (await import("./flush.js")).flush],
  [
    "checkpoint",
    "What /checkpoint runs inside a coding agent",
    async () => (await import("./checkpoint.js")).checkpoint,
  ],
  ["messages", "List the prompts of a conversation", async () => (await import("./messages.js")).messages],
  ["mcp", "Let an agent checkpoint itself, over MCP", async () => (await import("./mcp.js")).mcp],
  ["hook", "What the hooks run", async () => (await import("./hook.js")).hook],

  // Checkpoints
  ["list", "List checkpoints", async () => (await import("./list.js")).list],
  ["show", "Show a checkpoint's fields, parts and volumes", async () => (await import("./show.js")).show],
  ["cat", "Print a part, or a file of a workspace", async () => (await import("./cat.js")).cat],
  ["log", "Draw a session's tree of checkpoints", async () => (await import("./log.js")).log],
  ["diff", "Compare two checkpoints", async () => (await import("./diff.js")).diff],
  ["replay", "Show what each checkpoint of a branch added", async () => (await import("./replay.js")).replay],
  ["fork", "Start a new session from a checkpoint", async () => (await import("./fork.js")).fork],
  ["pin", "Keep a checkpoint from expiring", async () => (await import("./pin-tag.js")).pin],
  ["tag", "Tag, rename or annotate a checkpoint", async () => (await import("./pin-tag.js")).tag],
  ["delete", "Delete checkpoints", async () => (await import("./delete.js")).remove],
  [
    "export",
    "Write a checkpoint or a session to an archive",
    async () => (await import("./archives.js")).exportArchive,
  ],
  ["import", "Read an archive into a new session", async () => (await import("./archives.js")).importArchive],
  ["share", "Make, list and revoke links to a checkpoint", async () => (await import("./share.js")).share],

  // Access and operations
  ["login", "Check a token and keep it for later commands", async () => (await import("./login.js")).login],
  ["logout", "Forget the saved token", async () => (await import("./login.js")).logout],
  ["sessions", "List, show, change and delete sessions", async () => (await import("./sessions.js")).sessions],
  ["tokens", "List, make and revoke tokens", async () => (await import("./tokens.js")).tokens],
  ["usage", "Show what is stored, and the quota", async () => (await import("./usage.js")).usage],
  ["verify", "Check that stored checkpoints can be read", async () => (await import("./verify.js")).verify],
  ["doctor", "Check that a deployment works, and say what to fix", async () => (await import("./doctor.js")).doctor],
  ["admin", "Manage a deployment's owners and sweep", async () => (await import("./admin.js")).admin],
  ["serve", "Run a server on this machine", async () => (await import("./serve.js")).serve],
];
