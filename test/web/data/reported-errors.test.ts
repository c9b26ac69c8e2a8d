import { errorCount, errorSummary } from "../../../src/web/data/reported-errors.js";

it.each([
  [{ errors: { Bash: 2, rate_limit: 1, Edit: 0 } }, 3, "Bash ×2, rate_limit"],
  [{ errors: ["Timed\nout", { message: "No disk" }, 7] }, 3, "Timed out, No disk"],
  [{ error: "Refused" }, 1, "Refused"],
  [{ errors: 4 }, 4, ""],
  [{}, 0, ""],
])("counts and names the errors of %j", (metadata, amount, summary) => {
  expect([errorCount(metadata), errorSummary(metadata)]).toEqual([amount, summary]);
});
