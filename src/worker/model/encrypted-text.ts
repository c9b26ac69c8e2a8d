/*
 * With encryption on, the JSON that nothing searches on lies in D1 as `@<key id>:<base64>`. That is not JSON, so an
 * older Worker fails on it, and never takes it for the value.
 *
 * The base64 is a nonce, the AES-256-GCM ciphertext and its tag, bound to the owner. The nonce is derived from the text,
 * so equal texts of one owner are stored equal. SQL relies on that to see whether a session's vars have changed.
 */
import { createCipheriv, createDecipheriv, createHmac } from "node:crypto";
import type { Context } from "../platform/context.js";
import { KeyFault, requireKey } from "../storage/blocks.js";

const NONCE = 12;
const TAG = 16;

/** The id of the key that a stored text is under, or "" if it is clear. */
export function keyIdOf(stored: string): string {
  return stored.startsWith("@") ? stored.slice(1, stored.indexOf(":")) : "";
}

/** Without a key, or for an empty object, this gives the JSON itself. */
export function encryptText(context: Context, owner: number, json: string): string {
  const { writeKey } = context.settings;
  if (writeKey === "" || json === "{}") return json;
  const nonce = createHmac("sha256", subKey(context, writeKey, owner, "nonce"))
    .update(json)
    .digest()
    .subarray(0, NONCE);
  const cipher = createCipheriv("aes-256-gcm", subKey(context, writeKey, owner, "text"), nonce);
  const body = Buffer.concat([nonce, cipher.update(Buffer.from(json)), cipher.final(), cipher.getAuthTag()]);
  return `@${writeKey}:${body.toString("base64")}`;
}

export function decryptText(context: Context, owner: number, stored: string): string {
  const keyId = keyIdOf(stored);
  if (keyId === "") return stored;
  const key = subKey(context, keyId, owner, "text");
  const body = Buffer.from(stored.slice(keyId.length + 2), "base64");
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, body.subarray(0, NONCE));
    decipher.setAuthTag(body.subarray(-TAG));
    return Buffer.concat([decipher.update(body.subarray(NONCE, -TAG)), decipher.final()]).toString();
  } catch {
    throw new KeyFault(keyId, "is not the key that this data was encrypted with, or the data has been changed");
  }
}

function subKey(context: Context, keyId: string, owner: number, purpose: string): Buffer {
  return createHmac("sha256", requireKey(context, keyId)).update(`${purpose}/${owner}`).digest();
}
