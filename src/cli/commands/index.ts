import type { Definition } from "../frame/command.js";

type Entry = [name: string, summary: string, load: () => Promise<Definition>];

/** Every command, in the order of the help. A command's code is loaded only when it is asked for. */
export const COMMANDS: Entry[] = [
  // Workspaces
  ["save", "Save files and workspaces as a checkpoint", async () => (await import("./save.js")).save],
  ["restore", "Bring back a checkpoint's workspaces and parts", async () => (await import("./restore.js")).restore],
  ["prev", "Restore the checkpoint before the head", async () => (await import("./step.js")).prev],
  ["next", "Restore the checkpoint after the head", async () => (await import("./step.js")).next],
  ["undo", "Take back the last restore", async () => (await import("./undo.js")).undo],
  ["redo", "Take back the last undo", async () => (await import("./undo.js")).redo],

  // Checkpoints

  // Access and operations
  ["login", "Check a token and keep it for later commands", async () => (await import("./login.js")).login],
  ["logout", "Forget the saved token", async () => (await import("./login.js")).logout],
];
