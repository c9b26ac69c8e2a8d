/** Shortens a text to one line: each run of white space becomes a space, and `…` replaces what is over the limit. */
export function oneLine(text: string, maxCharacters = 200): string {
  // The text may be megabytes long, so it is cut before the search for white space, with room for some to collapse.
  const line = text
    .slice(0, maxCharacters * 4)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > maxCharacters ? `${line.slice(0, maxCharacters)}…` : line;
}
