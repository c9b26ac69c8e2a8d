// Packs the git objects that no commit brings along: staged versions of files, and annotated tags.
import type { StoredBytes } from "../../../formats/workspace/types.js";
import type { LocalStore } from "../local/store.js";
import { MAX_UNPUSHED_BYTES, writePack } from "./unpushed.js";
import { checkObjects, digestOfRules, type LooseObject, type UploadRules } from "./withhold.js";

const MOST_PACKS = 16;

interface Packed {
  rules: string;
  packs: (StoredBytes & { objects: LooseObject[] })[];
}

const keyOf = ({ object, path }: LooseObject): string => `${object} ${path}`;

/**
 * Packs those of `objects` that the rules allow, and returns the others with their reasons. An earlier pack is used
 * again while all that it holds is wanted, so staging one more file costs only that file.
 */
export async function packObjects<Item extends LooseObject>(
  folder: string,
  store: LocalStore,
  cacheName: string,
  objects: Item[],
  rules: UploadRules,
): Promise<{ packs: StoredBytes[]; leftOut: (Item & { reason: string })[] }> {
  if (objects.length === 0) return { packs: [], leftOut: [] };
  const digest = digestOfRules(rules);
  const known = store.readJson<Packed>(cacheName);
  const wanted = new Set(objects.map(keyOf));
  const earlier = known?.rules === digest ? known.packs : [];
  const packs = earlier.filter((pack) => pack.objects.every((one) => wanted.has(keyOf(one))));
  if (packs.length >= MOST_PACKS) packs.length = 1;

  const packed = new Set(packs.flatMap((pack) => pack.objects.map(keyOf)));
  const rest = objects.filter((one) => !packed.has(keyOf(one)));
  const leftOut = await checkObjects(folder, rest, rules);
  const refused = new Set(leftOut.map(keyOf));
  const allowed = rest.filter((one) => !refused.has(keyOf(one)));
  if (allowed.length > 0) {
    const room = MAX_UNPUSHED_BYTES - packs.reduce((sum, { size }) => sum + size, 0);
    const pack = await writePack(folder, store, [], allowed.map(({ object }) => `${object}\n`).join(""), room);
    if (pack) packs.push({ ...pack, objects: allowed.map(({ object, path }) => ({ object, path })) });
    else for (const one of allowed) leftOut.push({ ...one, reason: "too-large" });
  }
  store.writeJson(cacheName, { rules: digest, packs } satisfies Packed);
  return { packs: packs.map(({ sha256, size }) => ({ sha256, size })), leftOut };
}
