const encoder = new TextEncoder();
// `ignoreBOM` keeps a byte-order mark in the text, so that encoding the text again gives exactly the same bytes.
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export function utf8Bytes(text: string): Uint8Array {
  return encoder.encode(text);
}

/** The client's one test for "is this text": the text that `bytes` encode, or undefined if they are not valid UTF-8. */
export function utf8Text(bytes: Uint8Array): string | undefined {
  try {
    return decoder.decode(bytes);
  } catch (error) {
    // Not `instanceof`: in a sandbox such as Jest's, the decoder throws the outer realm's TypeError.
    if ((error as Error).name === "TypeError") return undefined;
    throw error;
  }
}

/** 16 random bytes in hex. `crypto.randomUUID` is not used, because a page that is served without TLS lacks it. */
export function randomKey(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
