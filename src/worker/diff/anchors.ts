import { endOf, lastAtOrBefore, type Recipe, RecipeIndex, relate } from "../storage/recipes.js";

/** A stretch that both sides have, with its offset in each. */
export interface Anchor {
  before: number;
  after: number;
  length: number;
}

/** How many ranges to each side of the expected place are searched for a nearer copy. */
const NEARBY = 4;
/**
 * Only an anchor this long sets where the next is expected. A shorter one is probably a phrase reused from elsewhere in
 * the part.
 */
const RELIABLE_BYTES = 4096;

/**
 * Finds the stretches that two flat recipes of one log share, in the order of `after`, without reading any bytes. A
 * part may use the same log bytes many times, as with a repeated image. `relate` picks any of those copies, but a diff
 * needs the one that lines up with the previous anchor, so the nearest is chosen instead.
 */
export function findAnchors(before: Recipe, after: Recipe): Anchor[] {
  let offset = 0;
  const placed = before.map(({ start, length }) => {
    offset += length;
    return { start, length, offset: offset - length };
  });
  const nearest = (address: number, expected: number, any: Omit<Anchor, "after">): Omit<Anchor, "after"> => {
    const index = lastAtOrBefore(placed.length, (i) => placed[i]?.offset ?? 0, expected);
    let best = any;
    for (const range of placed.slice(Math.max(0, index - NEARBY), index + NEARBY + 1)) {
      const copy = { before: range.offset + address - range.start, length: endOf(range) - address };
      const hasAddress = range.start <= address && copy.length > 0;
      if (hasAddress && Math.abs(copy.before - expected) < Math.abs(best.before - expected)) best = copy;
    }
    return best;
  };

  const anchors: Anchor[] = [];
  const afterIndex = new RecipeIndex(after);
  let [at, shift] = [0, 0];
  for (const piece of relate(before, after)) {
    const first = at;
    for (const range of piece.fromBase ? afterIndex.slice(at, piece.length) : []) {
      for (let address = range.start; address < endOf(range); ) {
        const rest = endOf(range) - address;
        const copy = nearest(address, at + shift, { before: piece.start + at - first, length: rest });
        const length = Math.min(rest, copy.length);
        let anchor = anchors.at(-1);
        if (!anchor || anchor.after + anchor.length !== at || anchor.before + anchor.length !== copy.before) {
          anchor = { before: copy.before, after: at, length: 0 };
          anchors.push(anchor);
        }
        anchor.length += length;
        if (anchor.length >= RELIABLE_BYTES) shift = anchor.before - anchor.after;
        address += length;
        at += length;
      }
    }
    at = first + piece.length;
  }
  return anchors;
}
