import { diffWordsWithSpace } from "diff";

/** A stretch of one of two texts. */
export interface Piece {
  text: string;
  /** True if the other text lacks it. */
  differs: boolean;
}

/** Within these limits, what lies between the first difference and the last is compared word by word. */
const MAX_COMPARED_CHARACTERS = 20_000;
const MAX_EDITS = 40;

const isSecondHalfOfPair = (text: string, at: number): boolean => (text.charCodeAt(at) & 0xfc00) === 0xdc00;

/** Splits two texts into the stretches that they share and those that they do not. */
export function findDifferences(before: string, after: string): [before: Piece[], after: Piece[]] {
  const shorter = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shorter && before[start] === after[start]) start++;
  if (isSecondHalfOfPair(before, start)) start--;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  if (isSecondHalfOfPair(before, before.length - end)) end--;

  const [removed, added] = [before.slice(start, before.length - end), after.slice(start, after.length - end)];
  const isSmall = removed.length + added.length <= MAX_COMPARED_CHARACTERS;
  const changes = (isSmall && diffWordsWithSpace(removed, added, { maxEditLength: MAX_EDITS })) || [
    { value: removed, removed: true, added: false },
    { value: added, removed: false, added: true },
  ];
  const side = (lacks: "added" | "removed"): Piece[] =>
    [
      { text: before.slice(0, start), differs: false },
      ...changes.filter((one) => !one[lacks]).map((one) => ({ text: one.value, differs: one.added || one.removed })),
      { text: before.slice(before.length - end), differs: false },
    ].filter(({ text }) => text !== "");
  return [side("added"), side("removed")];
}
