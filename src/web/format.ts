const UNITS = ["B", "kB", "MB", "GB", "TB"];

export function formatBytes(bytes: number): string {
  let size = bytes;
  let unit = 0;
  while (size >= 999.5 && unit < UNITS.length - 1) {
    size /= 1000;
    unit++;
  }
  return `${size.toFixed(unit > 0 && size < 9.95 ? 1 : 0)} ${UNITS[unit]}`;
}

export function formatGrowth(bytes: number): string {
  return bytes === 0 ? "" : `${bytes > 0 ? "+" : "−"}${formatBytes(Math.abs(bytes))}`;
}

export function count(amount: number, one: string, many = `${one}s`): string {
  return `${amount.toLocaleString("en")} ${amount === 1 ? one : many}`;
}

/** A time as a distance from now: `3 h ago`, `in 12 days`. */
export function formatRelative(time: string, now = Date.now()): string {
  const ahead = Date.parse(time) - now;
  const minutes = Math.round(Math.abs(ahead) / 60_000);
  if (minutes < 1) return ahead > 5000 ? "in under a minute" : "just now";
  const hours = Math.round(minutes / 60);
  const span = minutes < 60 ? `${minutes} min` : hours < 48 ? `${hours} h` : count(Math.round(hours / 24), "day");
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

const FULL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export function formatTime(time: string): string {
  return FULL.format(new Date(time));
}

/** The clock time today, the date otherwise. */
export function formatShortTime(time: string): string {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? CLOCK : DAY).format(date);
}

/** The start of a text, on one line. */
export function oneLine(text: string, most = 200): string {
  const line = text
    .slice(0, most * 4)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > most ? `${line.slice(0, most)}…` : line;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to find
const COLOUR_CODES = /\u001b\[[0-9;?]{0,32}[A-Za-z]/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to find
const INVISIBLE = /[\u0000-\u0008\u000b\u000c\u000e-\u001f\u202a-\u202e\u2066-\u2069]/g;

/** Drops terminal colours, and shows control characters and those that would reorder the text around them. */
export function legible(text: string): string {
  return text.replace(COLOUR_CODES, "").replace(INVISIBLE, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `‹U+${code.toString(16).toUpperCase()}›`;
  });
}
