import { formatBytes } from "../../formats/text/byte-size.js";

/** A difference in size with its sign, such as `+1.5 kB`. Empty if there is no difference. */
export function formatSizeChange(bytes: number): string {
  return bytes === 0 ? "" : `${bytes > 0 ? "+" : "−"}${formatBytes(Math.abs(bytes))}`;
}

/** A number with its noun: `1 file`, `1,200 files`. */
export function formatCount(amount: number, singular: string, plural = `${singular}s`): string {
  return `${amount.toLocaleString("en")} ${amount === 1 ? singular : plural}`;
}
