import type { Checkpoint } from "../../client/index.js";
import { fieldsOf, isFields, stringOf } from "../../formats/text/json-values.js";
import { oneLine } from "../../formats/text/one-line.js";
import { legible } from "../lib/printable.js";

type Metadata = Checkpoint["metadata"];

interface Reported {
  amount: number;
  /** Its source or its message, if the saver gave one. */
  what?: string;
}

const amountOf = (value: unknown): number => (typeof value === "number" ? value : Number(Boolean(value)));
const messageOf = (value: unknown): string | undefined => stringOf(value) ?? stringOf(fieldsOf(value).message);

/** The errors that the saver reported: a number, a message, a list, or counts by source, as the hooks give. */
function reported({ errors, error }: Metadata): Reported[] {
  if (Array.isArray(errors)) return errors.map((one) => ({ amount: 1, what: messageOf(one) }));
  if (isFields(errors)) return Object.entries(errors).map(([what, value]) => ({ amount: amountOf(value), what }));
  return [{ amount: amountOf(errors ?? error), what: messageOf(errors ?? error) }];
}

export function errorCount(metadata: Metadata): number {
  return reported(metadata).reduce((sum, { amount }) => sum + amount, 0);
}

/** What the errors were, on one line, since the conversation may not have them. Empty if none is named. */
export function errorSummary(metadata: Metadata): string {
  const named = reported(metadata).filter(({ amount, what }) => amount > 0 && what);
  return legible(oneLine(named.map(({ amount, what }) => (amount > 1 ? `${what} ×${amount}` : what)).join(", "), 300));
}
