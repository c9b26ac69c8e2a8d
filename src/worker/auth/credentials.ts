import { ApiError } from "../../protocol/errors.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { randomText } from "../platform/ids.js";

/** 160 random bits: a fast hash is enough for a secret that cannot be guessed. */
const SECRET_CHARACTERS = 32;

/**
 * The random part of a new token or share's secret, and then its hint: the number of the database that it is made in,
 * unless that is the first. The hash covers the hint, so a credential with another hint is unknown everywhere.
 */
export function newSecretWithHint(context: Context): string {
  const { number } = context.db;
  return randomText(context, SECRET_CHARACTERS) + (number === 1 ? "" : number);
}

/** The database that the end of a credential names. Undefined if it has another shape, or there is no such database. */
export function hintedDatabase(context: Context, secretWithHint: string): number | undefined {
  const match = /^[0-9a-z]{32}([1-9][0-9]{0,2})?$/.exec(secretWithHint);
  const database = Number(match?.[1] ?? 1);
  return match && context.settings.databases.includes(database) ? database : undefined;
}

/** A token's text names its owner and a database, so that a request can be routed before any database is asked. */
export function newTokenText(context: Context, owner: number): { text: string; hash: string } {
  const text = `cairn_${owner.toString(36)}_${newSecretWithHint(context)}`;
  return { text, hash: sha256(text) };
}

/** What a token's text claims, or undefined if it cannot be a token of this deployment. */
export function claimsOf(context: Context, text: string): { owner: number; database: number } | undefined {
  const [, owner = "", secretWithHint = ""] = /^cairn_([0-9a-z]{1,10})_([0-9a-z]+)$/.exec(text) ?? [];
  const database = hintedDatabase(context, secretWithHint);
  return database === undefined ? undefined : { owner: Number.parseInt(owner, 36), database };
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
