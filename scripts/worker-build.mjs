/** esbuild's options for code that runs in workerd: the Worker that `cairn serve` runs, and the tests' wrapping of it. */
export const WORKER_BUILD = {
  bundle: true,
  format: "esm",
  target: "esnext",
  conditions: ["workerd", "worker"],
  external: ["node:*", "cloudflare:*"],
  logLevel: "warning",
};
