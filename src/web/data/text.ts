/** Bytes as text, without any byte-order mark, and the name of the encoding that they were read in. */
export interface DecodedText {
  text: string;
  encoding: string;
}

export const UTF8 = "UTF-8";

const BYTE_ORDER_MARKS = [
  { bytes: [0xef, 0xbb, 0xbf], label: "utf-8", encoding: "UTF-8 with a byte-order mark" },
  { bytes: [0xff, 0xfe], label: "utf-16le", encoding: "UTF-16LE" },
  { bytes: [0xfe, 0xff], label: "utf-16be", encoding: "UTF-16BE" },
];

/**
 * Decodes bytes as text, or returns undefined if they are binary. As in git, a NUL in the first 8,000 bytes means
 * binary. What is not valid in its encoding is read as Latin-1, in which each byte is a character, so that two texts
 * that differ never look the same. With `isCut`, the bytes may end in the middle of a character.
 */
export function decodeText(bytes: Uint8Array, isCut = false): DecodedText | undefined {
  const mark = BYTE_ORDER_MARKS.find((known) => known.bytes.every((byte, at) => bytes[at] === byte));
  const isBinary = bytes.subarray(0, 8000).includes(0);
  if (isBinary && !mark) return undefined;
  try {
    const text = new TextDecoder(mark?.label, { fatal: true }).decode(bytes, { stream: isCut });
    return { text, encoding: mark?.encoding ?? UTF8 };
  } catch {
    return isBinary ? undefined : { text: new TextDecoder("latin1").decode(bytes), encoding: "Latin-1 (not UTF-8)" };
  }
}
