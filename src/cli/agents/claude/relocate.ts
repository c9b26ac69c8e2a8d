import { companionFolder } from "./paths.js";

/**
 * Claude Code puts a long tool result in a file, and gives the model that file's full path. The returned function changes
 * such paths in each line, in order, to where the files of the resumed transcript are.
 */
export function pathRewriter(id: string, transcript: string): (line: string) => string {
  const announced = new RegExp(
    String.raw`(?:saved to:? |Path":")(/[^"\\]*?/${id.replaceAll(".", "\\.")})/tool-results/`,
    "g",
  );
  const present = JSON.stringify(companionFolder(transcript)).slice(1, -1);
  const earlier = new Set<string>();
  return (line) => {
    // The API refuses a thinking block that differs from its signature.
    if (!line.includes("/tool-results/") || line.includes('"signature":')) return line;
    for (const [, folder = ""] of line.matchAll(announced)) earlier.add(folder);
    if (earlier.size === 0) return line;
    const anyEarlier = [...earlier].map((folder) => folder.replace(/\W/g, "\\$&")).join("|");
    return line.replace(new RegExp(`(?:${anyEarlier})(?=/tool-results/)`, "g"), () => present);
  };
}
