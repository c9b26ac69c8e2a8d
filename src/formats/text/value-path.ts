import type { ValueChange } from "../../protocol/diff.js";

/** A path into a JSON value as code would write it, such as `.messages[3]["tool name"]`. Empty for the whole value. */
export function pathSteps(path: ValueChange["path"]): string {
  return path
    .map((step) => (typeof step === "string" && /^[a-z_]\w*$/i.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`))
    .join("");
}
