import { CliError } from "../../base/errors.js";
import { truncate } from "../../base/text.js";

/** An answer goes into the model's context, so it is about this long at most. */
export const PAGE_CHARACTERS = 8000;
const LINE_CHARACTERS = 1000;

/** The lines of one page, counted from 1. If there are more pages, `howToGoOn` words the last line. */
export function pageOf(lines: string[], page: number, howToGoOn: (next: number) => string): string[] {
  const pages: string[][] = [[]];
  let characters = 0;
  for (const line of lines.map((whole) => truncate(whole, LINE_CHARACTERS))) {
    characters += line.length + 1;
    if (characters > PAGE_CHARACTERS) {
      pages.push([]);
      characters = line.length + 1;
    }
    pages.at(-1)?.push(line);
  }
  const wanted = pages[page - 1];
  if (!wanted) throw new CliError("USAGE", `There is no page ${page}: the last is ${pages.length}`);
  return page < pages.length ? [...wanted, `Page ${page} of ${pages.length}. ${howToGoOn(page + 1)}`] : wanted;
}
