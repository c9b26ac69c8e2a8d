import { count } from "./numbers.js";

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
