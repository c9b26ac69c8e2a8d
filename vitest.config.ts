import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["test/browser/**", "test/reliability/**"],
    globals: true,
    globalSetup: ["test/harness/build.ts"],
    // A test waits on workerd for much of its time, so two cores take three files at once.
    maxWorkers: 3,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
