import { stringifyExact } from "../../formats/text/exact-numbers.js";

/** Control characters, line and paragraph separators, and the marks that reorder text. */
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const SHORT: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Text for one line of a terminal: every control code becomes a visible escape. */
export function safeLine(text: string): string {
  return text.replace(UNSAFE, (character) => SHORT[character] ?? escaped(character));
}

/** Like `safeLine`, but keeps line feeds and tabs. */
export function safeText(text: string): string {
  return text.replace(UNSAFE, (character) =>
    character === "\n" || character === "\t" ? character : (SHORT[character] ?? escaped(character)),
  );
}

/**
 * `JSON.stringify` that is safe for a terminal. It also escapes DEL, the C1 controls and the other `UNSAFE` characters,
 * and still parses to the same value.
 */
export function safeJson(value: unknown, indent?: number): string {
  return stringifyExact(value, indent).replace(UNSAFE, (character) =>
    character === "\n" ? character : escaped(character),
  );
}

/** Cuts text to a number of characters, on one line. */
export function truncate(text: string, most: number): string {
  const characters = [
    ...text
      .slice(0, 8 * most)
      .replace(/\s+/g, " ")
      .trim(),
  ];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : characters.join("");
}

export function formatBytes(bytes: number): string {
  const units = ["B", "KB", "MB", "GB", "TB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return power === 0 ? `${bytes} B` : `${(bytes / 1000 ** power).toFixed(1)} ${units[power]}`;
}

/** Formats a time as `2026-12-01 09:30:00Z`, which sorts as text and which `--since` accepts. */
export function formatTime(time: string): string {
  return `${time.slice(0, 10)} ${time.slice(11, 19)}Z`;
}

export const formatExpiry = (time: string | null): string => (time === null ? "never" : formatTime(time));

/** Formats seconds in the largest unit that divides them exactly, such as `30d` or `90m`. */
export function formatDuration(seconds: number): string {
  const units = Object.entries({ d: 86_400, h: 3600, m: 60 });
  const [unit, size] = units.find(([, size]) => seconds % size === 0) ?? ["s", 1];
  return `${seconds / size}${unit}`;
}

export function plural(count: number, noun: string): string {
  // The first `toLocaleString` of a process takes 20 ms, which a hook would feel.
  return `${String(count).replace(/\B(?=(\d{3})+$)/g, ",")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Aligns cells in columns. Control codes are escaped before the widths are measured, because escapes are longer. */
export function table(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(safeLine));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  }
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}
