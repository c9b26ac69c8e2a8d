/** Why a path may not be in a workspace, or undefined if it may. */
export function workspacePathFault(path: string): string | undefined {
  if (path.startsWith("/")) return "is absolute";
  if (/(^|\/)\.{0,2}(\/|$)/.test(path)) return 'has a segment that is empty, "." or ".."';
  if (path.includes("\0") || /\p{Cs}/u.test(path)) return "is not a file name";
  // Some file systems ignore case, trailing dots and these invisible characters, and know .git as git~1.
  const folded = path.replace(/[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g, "");
  return /(^|[/\\])(\.git|git~1)[. ]*([/\\:]|$)/i.test(folded) ? "leads into .git" : undefined;
}
