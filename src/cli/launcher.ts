// This becomes dist/cli.js, which chooses between the two bundles. The build gives it `require` and `__dirname`.
import { loadWithCodeCache } from "./base/code-cache.js";
import type * as PlainHook from "./plain-hook.js";

function startPlainHook(agent: string): boolean {
  const { exports, keepCode } = loadWithCodeCache<typeof PlainHook>(`${__dirname}/hook.cjs`, require);
  // V8 compiles a function when it is first called, so the code is worth keeping only after a snapshot.
  return exports.startHook(agent, keepCode);
}

const [command, agent, ...flags] = process.argv.slice(2);
const isPlainHook = command === "hook" && agent !== undefined && flags.length === 0;
if (!(isPlainHook && startPlainHook(agent))) {
  // From 22.8 on, Node can keep compiled code. It does so beside the code itself, which only those who can change the
  // code can write to.
  require("node:module").enableCompileCache?.(`${__dirname}/.compiled`);
  require("./cli.cjs");
}
