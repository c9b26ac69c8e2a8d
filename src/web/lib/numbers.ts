import { formatBytes } from "../../formats/text/byte-size.js";

export function formatGrowth(bytes: number): string {
  return bytes === 0 ? "" : `${bytes > 0 ? "+" : "−"}${formatBytes(Math.abs(bytes))}`;
}

export function count(amount: number, one: string, many = `${one}s`): string {
  return `${amount.toLocaleString("en")} ${amount === 1 ? one : many}`;
}
