import { formatCount } from "./numbers.js";

/** A time as a distance from now: `3 h ago`, `in 12 days`. */
export function formatRelative(time: string, now = Date.now()): string {
  const msFromNow = Date.parse(time) - now;
  const minutes = Math.round(Math.abs(msFromNow) / 60_000);
  if (minutes < 1) return msFromNow > 5000 ? "in under a minute" : "just now";
  const hours = Math.round(minutes / 60);
  const span = minutes < 60 ? `${minutes} min` : hours < 48 ? `${hours} h` : formatCount(Math.round(hours / 24), "day");
  return msFromNow > 0 ? `in ${span}` : `${span} ago`;
}

const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const TIME_OF_DAY = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const MONTH_AND_DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

export function formatTime(time: string): string {
  return DATE_AND_TIME.format(new Date(time));
}

/** The time of day for a time that is today, and the month and day for any other. */
export function formatShortTime(time: string): string {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? TIME_OF_DAY : MONTH_AND_DAY).format(date);
}
