import type { Definition } from "../frame/command.js";

type Entry = [name: string, summary: string, load: () => Promise<Definition>];

/** Every command, in the order of the help. A command's code is loaded only when it is asked for. */
export const COMMANDS: Entry[] = [
  // Workspaces

  // Checkpoints

  // Access and operations
  ["login", "Check a token and keep it for later commands", async () => (await import("./login.js")).login],
  ["logout", "Forget the saved token", async () => (await import("./login.js")).logout],
];
