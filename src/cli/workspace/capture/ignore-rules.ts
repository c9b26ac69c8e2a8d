import type { Ignore } from "ignore";

/** The patterns of one `.gitignore`. `base` is its folder: empty, or ending in `/`. */
export interface IgnoreFile {
  base: string;
  patterns: Ignore;
}

export async function parsePatterns(patterns: string | string[]): Promise<Ignore> {
  const { default: ignore } = await import("ignore");
  // Without allowRelativePaths, a file named "..." is an error.
  return ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns);
}

/**
 * Whether a path is ignored. `files` are the `.gitignore` files above it, outermost first. A folder's path ends in `/`.
 */
export function isIgnored(files: IgnoreFile[], path: string): boolean {
  for (const { base, patterns } of files.toReversed()) {
    if (!path.startsWith(base) || path === base) continue;
    const { ignored, unignored } = patterns.test(path.slice(base.length));
    if (ignored || unignored) return ignored;
  }
  return false;
}
