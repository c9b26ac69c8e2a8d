import { defineConfig } from "vitest/config";
import base from "../../vitest.config.js";

export default defineConfig({
  test: { ...base.test, include: ["test/agents/*.test.ts"], exclude: [], maxWorkers: 1, testTimeout: 400_000 },
});
