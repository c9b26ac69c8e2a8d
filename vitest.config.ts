import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/agents/**", "test/browser/**", "test/reliability/**", "test/**/*.slow.test.ts"],
    globals: true,
    globalSetup: ["test/harness/build.ts"],
    // A test waits on workerd for much of its time, so two cores take three files at once.
    maxWorkers: 3,
    // Loading miniflare and warming up anew for each file would take a quarter of the time. Each still has its own server.
    isolate: false,
    unstubEnvs: true,
    restoreMocks: true,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
