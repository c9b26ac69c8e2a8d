import { parseExact, stringifyExact } from "../../formats/text/exact-numbers.js";
import { findSecretContent } from "./files.js";
import type { Found, SecretFinder } from "./finder.js";
import { placeholderOf, redactJson, replaceAll } from "./redact-json.js";

/** Replaces each secret with a placeholder that says what was there. All other bytes stay exact, and JSON stays JSON. */
export class Redactor {
  /** The names of the secrets that it has replaced so far. */
  readonly replaced = new Set<string>();
  private readonly finder: SecretFinder | undefined;

  /** Without a finder it changes nothing, which is what `--no-redact` asks for. */
  constructor(finder: SecretFinder | undefined) {
    this.finder = finder;
  }

  get isOff(): boolean {
    return this.finder === undefined;
  }

  /** The name of a secret in `bytes` that would withhold a file, if there is one. */
  findSure(bytes: Buffer): string | undefined {
    return this.finder && findSecretContent("", bytes, this.finder);
  }

  /** Changes whenever the same bytes could be redacted differently. */
  get digest(): string {
    return this.finder?.digest ?? "";
  }

  /** Redacts whole lines of text or of JSON, or one JSON document. Returns the same buffer if it holds no secret. */
  bytes(bytes: Buffer): Buffer {
    const found = this.finder?.find(bytes) ?? [];
    if (found.length === 0) return bytes;
    for (const { name } of found) this.replaced.add(name);
    // Latin-1 maps each byte to one character, so bytes that are not valid UTF-8 stay exact.
    const text = bytes.toString("latin1");
    for (const secret of found) widenToWholeEscapes(text, secret);
    return Buffer.from(redactJson(text, found) ?? redactLines(text, found), "latin1");
  }

  text(text: string): string {
    const bytes = Buffer.from(text);
    const redacted = this.bytes(bytes);
    return redacted === bytes ? text : redacted.toString();
  }

  /** Redacts the texts in a JSON value. */
  value<Value extends object>(value: Value): Value {
    return parseExact(this.text(stringifyExact(value))) as Value;
  }
}

/** Replaces the secrets in the names of files and branches. The placeholder is valid in either. */
export function redactNames<Value extends object>(value: Value, finder: SecretFinder): Value {
  const json = Buffer.from(JSON.stringify(value));
  // A commit's id stays, even if a setting has it as its value.
  const isId = ({ start, end }: Found): boolean => /^"[0-9a-f]{40}"$/.test(json.toString("latin1", start - 1, end + 1));
  const found = finder.find(json).filter((secret) => secret.withholds && !isId(secret));
  if (found.length === 0) return value;
  const text = json.toString("latin1");
  for (const secret of found) widenToWholeEscapes(text, secret);
  const placeholders = found.map((secret) => ({ ...secret, text: "REDACTED" }));
  return JSON.parse(Buffer.from(replaceAll(text, placeholders), "latin1").toString());
}

/** A match may start or end inside an escape, like the `n` of `\npm_…`. Half of an escape would not be valid JSON. */
function widenToWholeEscapes(text: string, secret: Found): void {
  const startsEscape = (at: number): boolean => {
    let backslashes = 0;
    while (text[at - backslashes] === "\\") backslashes++;
    return backslashes % 2 === 1;
  };
  /** The escape that has characters on both sides of `at`. */
  const escapeAround = (at: number): [start: number, end: number] | undefined => {
    for (let start = at - 1; start > at - 6; start--) {
      const length = /^\\(u[0-9a-fA-F]{4}|["\\/bfnrt])/.exec(text.slice(start, start + 6))?.[0].length ?? 0;
      if (start + length > at && startsEscape(start)) return [start, start + length];
    }
    return undefined;
  };
  secret.start = escapeAround(secret.start)?.[0] ?? secret.start;
  secret.end = escapeAround(secret.end)?.[1] ?? secret.end;
}

/** Redacts each line that has a secret on its own, as JSON if it is that. A secret that spans lines joins them. */
function redactLines(text: string, found: Found[]): string {
  const lines: { start: number; end: number; secrets: Found[] }[] = [];
  for (const secret of found) {
    let line = lines.at(-1);
    if (!line || secret.start >= line.end) {
      line = { start: text.lastIndexOf("\n", secret.start) + 1, end: 0, secrets: [] };
      lines.push(line);
    }
    if (secret.end >= line.end) line.end = text.indexOf("\n", secret.end) + 1 || text.length;
    line.secrets.push({ ...secret, start: secret.start - line.start, end: secret.end - line.start });
  }
  const redacted = lines.map(({ start, end, secrets }) => {
    const line = text.slice(start, end);
    return { start, end, text: redactJson(line, secrets) ?? replaceAll(line, secrets.map(placeholderOf)) };
  });
  return replaceAll(text, redacted);
}
