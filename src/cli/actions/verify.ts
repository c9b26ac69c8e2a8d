import type { VerifyProblem } from "../../client/index.js";
import type { ActionContext } from "./context.js";

/** Has the server check every checkpoint, over as many requests as that takes, and adds up its reports. */
export async function verifyCheckpoints(
  context: ActionContext,
  { deep, session }: { deep: boolean; session?: string },
): Promise<{ checked: { parts: number; bytes: number }; problems: VerifyProblem[] }> {
  const progress = context.reporter.progress("Verifying");
  const checked = { parts: 0, bytes: 0 };
  const problems: VerifyProblem[] = [];
  for await (const report of (await context.client()).verify({ deep, session })) {
    checked.parts += report.checked.parts;
    checked.bytes += report.checked.bytes;
    problems.push(...report.problems);
    if (deep) progress(checked.bytes);
  }
  return { checked, problems };
}
