import type { SessionKey } from "@anthropic-ai/claude-agent-sdk";

/**
 * A transcript is the session `[ROOT/]claude/PROJECT/ID`, and a subkey is its sub-session `…/ID/SUBPATH`. Slashes in
 * the project and the id are escaped, so that two keys never get one name. So are characters that a name may not have.
 */
export function projectPrefix(root: string | undefined, projectKey: string): string {
  return `${root === undefined ? "" : `${root}/`}claude/${escapeSegment("projectKey", projectKey)}/`;
}

export function mainName(root: string | undefined, { projectKey, sessionId }: SessionKey): string {
  return projectPrefix(root, projectKey) + escapeSegment("sessionId", sessionId);
}

export function transcriptName(root: string | undefined, key: SessionKey): string {
  if (key.subpath === undefined) return mainName(root, key);
  if (key.subpath === "")
    throw new TypeError("A key's subpath must not be empty: leave it out for the main transcript");
  return `${mainName(root, key)}/${escapeSegment("subpath", key.subpath).replaceAll("%2F", "/")}`;
}

export function unescapeSegment(text: string): string {
  return text.replace(/%(?:u([0-9A-F]{4})|([0-9A-F]{2}))/g, (_, long, short) =>
    String.fromCharCode(Number.parseInt(long ?? short, 16)),
  );
}

function escapeSegment(field: string, text: unknown): string {
  if (typeof text !== "string") throw new TypeError(`A key's ${field} must be a string, not ${typeof text}`);
  return text.replace(/[%/\p{Cc}\p{Cs}]/gu, (character) => {
    const hex = character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0");
    return hex.length > 2 ? `%u${hex}` : `%${hex}`;
  });
}
