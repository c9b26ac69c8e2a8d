// Encodes the attachments of a request, whether it is a save or only attaches.
import { sha256 } from "#crypto";
import type { AttachmentInput } from "../../protocol/save.js";
import { MIN_COPY } from "./find-copies.js";
import { inlineContent } from "./inline.js";
import type { Sharing, Value } from "./sharing.js";

/** An attachment to add, whole. Its bytes may be kept for later requests to copy from, so do not change them. */
export interface AttachmentContent extends Pick<AttachmentInput, "contentType" | "keep" | "status"> {
  key: string;
  name: string;
  bytes: Uint8Array;
}

type Attached = AttachmentContent & Value;
type InputsByKey = Record<string, Record<string, AttachmentInput>>;

export function toValue(content: AttachmentContent): Attached {
  return { ...content, source: { key: content.key, attachment: content.name } };
}

export function newBytesOf(value: Value, sharing: Sharing): Uint8Array {
  return sharing.pieced.get(value)?.newBytes ?? value.bytes;
}

export async function encodeAttachments(attached: readonly Attached[], sharing: Sharing): Promise<InputsByKey> {
  const byKey = new Map<string, [string, AttachmentInput][]>();
  for (const value of attached) {
    const { key, name, bytes, contentType, keep, status } = value;
    // Only an attachment with a hash can be copied from later, and nothing is ever copied from a short one.
    const hash = bytes.length >= MIN_COPY ? await sha256(bytes) : undefined;
    const { pieces } = sharing.pieced.get(value) ?? {};
    const input = { ...inlineContent(newBytesOf(value, sharing)), pieces, sha256: hash, contentType, keep, status };
    byKey.set(key, [...(byKey.get(key) ?? []), [name, input]]);
  }
  return Object.fromEntries([...byKey].map(([key, inputs]) => [key, Object.fromEntries(inputs)]));
}

/** Records that the server has stored the attachments, so that later requests can copy from them. */
export function noteAttachments(
  attached: readonly Attached[],
  inputs: InputsByKey,
  sharing: Sharing,
  namespace: string,
): void {
  for (const value of attached) {
    const { key, name } = value;
    const sha256 = inputs[key]?.[name]?.sha256;
    if (sha256) sharing.stored(value, { namespace, key, attachment: name, sha256 }, namespace);
  }
}
