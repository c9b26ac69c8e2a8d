import type { Checkpoint } from "../../client/index.js";
import { asObject, asString, isObject } from "../../formats/text/json-values.js";
import { oneLine } from "../../formats/text/one-line.js";
import { printable } from "../lib/printable.js";

type Metadata = Checkpoint["metadata"];

interface ReportedError {
  amount: number;
  /** The error's message or the name of its source, if the metadata gives one. */
  description?: string;
}

const amountOf = (value: unknown): number => (typeof value === "number" ? value : Number(Boolean(value)));
const messageOf = (value: unknown): string | undefined => asString(value) ?? asString(asObject(value).message);

/**
 * Reads the errors that a checkpoint's metadata reports under `errors` or `error`. The value may be a number, a
 * message, a list of messages, or counts by source such as `{ Bash: 2 }`, which is what the CLI's hooks save.
 */
function reportedErrors({ errors, error }: Metadata): ReportedError[] {
  if (Array.isArray(errors)) return errors.map((one) => ({ amount: 1, description: messageOf(one) }));
  if (isObject(errors))
    return Object.entries(errors).map(([description, value]) => ({ amount: amountOf(value), description }));
  return [{ amount: amountOf(errors ?? error), description: messageOf(errors ?? error) }];
}

export function errorCount(metadata: Metadata): number {
  return reportedErrors(metadata).reduce((sum, { amount }) => sum + amount, 0);
}

/**
 * Lists a checkpoint's errors on one line, such as `Bash ×2, rate_limit`. The page shows this because some errors do
 * not appear in the conversation. It is empty if the metadata gives only a number.
 */
export function errorSummary(metadata: Metadata): string {
  const named = reportedErrors(metadata).filter(({ amount, description }) => amount > 0 && description);
  return printable(
    oneLine(
      named.map(({ amount, description }) => (amount > 1 ? `${description} ×${amount}` : description)).join(", "),
      300,
    ),
  );
}
