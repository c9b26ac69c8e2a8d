import { endOf, lastAtOrBefore, type Recipe, RecipeIndex, relate } from "../storage/recipes.js";

/** A stretch that both sides have, with its offset in each. */
export interface Anchor {
  before: number;
  after: number;
  length: number;
}

/** How many ranges to each side of the expected place are searched for a nearer copy. */
const NEARBY = 4;
/** A shorter anchor is likely a phrase that was reused, and says nothing of where the next one is. */
const TELLING_BYTES = 4096;

/**
 * What two flat recipes of one log share, in the order of `after`. A part may hold the same log bytes many times,
 * such as one image. `relate` gives any copy; a diff needs the one that lines up with what came before it.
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
      const holds = range.start <= address && copy.length > 0;
      if (holds && Math.abs(copy.before - expected) < Math.abs(best.before - expected)) best = copy;
    }
    return best;
  };

  const anchors: Anchor[] = [];
  const ruler = new RecipeIndex(after);
  let [at, shift] = [0, 0];
  for (const piece of relate(before, after)) {
    const first = at;
    for (const range of piece.fromBase ? ruler.slice(at, piece.length) : []) {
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
        if (anchor.length >= TELLING_BYTES) shift = anchor.before - anchor.after;
        address += length;
        at += length;
      }
    }
    at = first + piece.length;
  }
  return anchors;
}
