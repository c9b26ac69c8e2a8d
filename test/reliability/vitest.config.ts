import { defineConfig } from "vitest/config";
import base from "../../vitest.config.js";

export default defineConfig({
  test: { ...base.test, include: ["test/reliability/*.test.ts", "test/**/*.slow.test.ts"], exclude: [] },
});
