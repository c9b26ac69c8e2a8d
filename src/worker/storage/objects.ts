import { ApiError } from "../../protocol/errors.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { backOff, SECOND } from "../platform/platform.js";
import type { Range } from "./recipes.js";

/** R2's most keys in one delete or one page of a list. */
export const OBJECTS_PER_CALL = 1000;
/** R2's errors end in a code. This one means that a range starts past the end of its object. */
const BAD_RANGE = /\(10039\)/;
const NO_CODE = /\(0\)$/;

/**
 * Makes an R2 call, up to three times. Any call is safe to repeat, as packs never change and a claim is written under a condition.
 */
async function callWithRetries<Result>(
  context: Context,
  minPause: number,
  work: (bucket: R2Bucket) => Promise<Result>,
): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      context.spent.objectCalls++;
      return await work(context.env.BUCKET);
    } catch (error) {
      if (attempt === 3)
        throw new ApiError("UNAVAILABLE", "The object store did not answer", { hint: "Try again." }, error);
      await context.sleep(minPause);
      await backOff(context, attempt, 20);
    }
  }
}

export async function putObject(context: Context, key: string, bytes: Uint8Array): Promise<void> {
  const options = { sha256: sha256(bytes) };
  // R2 allows one write a second to the same key, so a retry waits at least that long.
  await callWithRetries(context, SECOND, (bucket) => bucket.put(key, bytes, options));
}

/** A range of an object, or undefined if there is no such object. The result is short if the object ends too soon. */
export function getObject(context: Context, key: string, { start, length }: Range): Promise<Uint8Array | undefined> {
  return callWithRetries(context, 0, async (bucket) => {
    try {
      const object = await bucket.get(key, { range: { offset: start, length } });
      return object ? new Uint8Array(await object.arrayBuffer()) : undefined;
    } catch (error) {
      if (BAD_RANGE.test(String(error))) return new Uint8Array();
      // For a range of an empty object, miniflare's R2 throws an error without a code.
      if (NO_CODE.test(String(error)) && (await bucket.head(key))?.size === 0) return new Uint8Array();
      throw error;
    }
  });
}

/** Undefined if there is no such object. */
export async function objectSize(context: Context, key: string): Promise<number | undefined> {
  return (await callWithRetries(context, 0, (bucket) => bucket.head(key)))?.size;
}

export function deleteObjects(context: Context, keys: string[]): Promise<void> {
  return callWithRetries(context, 0, (bucket) => bucket.delete(keys));
}

/**
 * The first objects under a prefix that come after a key, up to `OBJECTS_PER_CALL`. If `truncated`, more follow the last
 * of them. R2 may give a page that is short or empty although more follow, so this follows its cursor.
 */
export async function listObjects(
  context: Context,
  prefix: string,
  startAfter: string,
): Promise<{ objects: R2Object[]; truncated: boolean }> {
  const objects: R2Object[] = [];
  for (let from: R2ListOptions = startAfter ? { startAfter } : {}; ; ) {
    const options = { prefix, limit: OBJECTS_PER_CALL - objects.length, ...from };
    const page = await callWithRetries(context, 0, (bucket) => bucket.list(options));
    objects.push(...page.objects);
    if (!page.truncated || objects.length === OBJECTS_PER_CALL) return { objects, truncated: page.truncated };
    from = { cursor: page.cursor };
  }
}

/** A small object's text, and its etag for `replaceText`. */
export function getText(context: Context, key: string): Promise<{ text: string; etag: string } | undefined> {
  return callWithRetries(context, 0, async (bucket) => {
    const object = await bucket.get(key);
    return object ? { text: await object.text(), etag: object.etag } : undefined;
  });
}

/** Writes an object only if it still has this etag or, without one, does not exist. Says whether it did. */
export async function replaceText(
  context: Context,
  key: string,
  text: string,
  etag: string | undefined,
): Promise<boolean> {
  const onlyIf = etag ? { etagMatches: etag } : { etagDoesNotMatch: "*" };
  return (await callWithRetries(context, SECOND, (bucket) => bucket.put(key, text, { onlyIf }))) !== null;
}
