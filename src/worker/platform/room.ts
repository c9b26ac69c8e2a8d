import type { Context } from "./context.js";
import { StorageFull } from "./database.js";

/** Deleting and sweeping write rows before they free any, so new data stops at this share of the database's limit. */
const USABLE_SHARE = 0.95;

/** Goes by the size that the isolate's last D1 call reported, so it costs no call of its own. */
export function bytesLeft({ db, settings }: Context): number {
  return settings.databaseBytes * USABLE_SHARE - db.bytes;
}

export const isFull = (context: Context): boolean => bytesLeft(context) < 0;

/** Call it before storing new data, and after the request's lookup, if it has one. */
export function requireRoom(context: Context): void {
  if (isFull(context)) throw new StorageFull();
}
