import { ApiError } from "../../protocol/errors.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { randomText } from "../platform/ids.js";

/** 160 random bits: a fast hash is enough for a secret that cannot be guessed. */
const SECRET_CHARACTERS = 32;

/** A token's text names its owner, so that a request can be routed before any database is asked. */
export function newTokenText(context: Context, owner: number): { text: string; hash: string } {
  const text = `cairn_${owner.toString(36)}_${randomText(context, SECRET_CHARACTERS)}`;
  return { text, hash: sha256(text) };
}

/** The owner that a token's text claims, or undefined if it is not shaped like a token. */
export function claimedOwner(text: string): number | undefined {
  const owner = /^cairn_([0-9a-z]{1,10})_[0-9a-z]{32}$/.exec(text)?.[1];
  return owner === undefined ? undefined : Number.parseInt(owner, 36);
}

export function bearerOf(request: Request): string {
  const text = /^bearer\s+(\S.*)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  if (text) return text.trim();
  throw new ApiError("UNAUTHORIZED", "The request has no token", {
    hint: "Send the header Authorization: Bearer TOKEN.",
  });
}

/** Hashes are compared, so the time taken tells nothing about the token. */
export function isAdminToken(context: Context, text: string): boolean {
  const { adminToken } = context.settings;
  return adminToken !== undefined && sha256(text) === sha256(adminToken);
}
