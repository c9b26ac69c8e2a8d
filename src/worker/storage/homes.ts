/*
 * The bucket records where each moved owner lives, as the object `homes/<owner>`. It is read only when the database that
 * a token names has failed, so that the owner does not depend on a database which it has left.
 */
import type { Context } from "../platform/context.js";
import { getText, replaceText } from "./objects.js";

interface Home {
  database: number;
  /** The number of the move that took the owner there. */
  move: number;
}

const keyOf = (owner: number): string => `homes/${owner.toString(36)}`;

export async function readHome(context: Context, owner: number): Promise<Home | undefined> {
  const object = await getText(context, keyOf(owner));
  return object && JSON.parse(object.text);
}

/** Keeps the record of a later move, which a slow worker on an earlier one would otherwise replace. */
export async function recordHome(context: Context, owner: number, home: Home): Promise<void> {
  const object = await getText(context, keyOf(owner));
  if (object && (JSON.parse(object.text) as Home).move >= home.move) return;
  await replaceText(context, keyOf(owner), JSON.stringify(home), object?.etag);
}
