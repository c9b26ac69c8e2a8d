// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to find
const COLOUR_CODES = /\u001b\[[0-9;?]{0,32}[A-Za-z]/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to find
const INVISIBLE = /[\u0000-\u0008\u000b\u000c\u000e-\u001f\u202a-\u202e\u2066-\u2069]/g;

/** Drops terminal colours, and shows control characters and those that would reorder the text around them. */
export function legible(text: string): string {
  return text.replace(COLOUR_CODES, "").replace(INVISIBLE, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `‹U+${code.toString(16).toUpperCase()}›`;
  });
}
