// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to find
const COLOUR_CODES = /\u001b\[[0-9;?]{0,32}[A-Za-z]/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to find
const CONTROL_CHARACTERS = /[\u0000-\u0008\u000b\u000c\u000e-\u001f\u202a-\u202e\u2066-\u2069]/g;

/** Characters that take no room or pass for a space. A tab and a line feed are left alone. */
const INVISIBLE_CHARACTERS = /[\r\p{Cf}]|[^\P{Z} ]/gu;

function symbolOf(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  return code < 0x20 ? String.fromCharCode(0x2400 + code) : `‹U+${code.toString(16).toUpperCase().padStart(4, "0")}›`;
}

/**
 * Prepares stored text to be shown. It removes terminal colour codes, and puts visible symbols in place of control
 * characters and of Unicode's direction overrides, which could make the text around them read as something else.
 */
export function printable(text: string): string {
  return text.replace(COLOUR_CODES, "").replace(CONTROL_CHARACTERS, symbolOf);
}

/** For the stretch of a text in which it differs from another. Nothing is removed, and every character can be seen. */
export function withInvisiblesShown(text: string): string {
  return text.replace(CONTROL_CHARACTERS, symbolOf).replace(INVISIBLE_CHARACTERS, symbolOf);
}
