// Redacts a JSON text in place. It is not parsed and written again, which would round long numbers and change its spacing.
import type { Found } from "./finder.js";

interface Range {
  start: number;
  end: number;
}

export interface Replacement extends Range {
  text: string;
}

export const placeholderOf = ({ start, end, name }: Found): Replacement => ({
  start,
  end,
  text: `[REDACTED: ${name}]`,
});

/** Makes the replacements. One that starts inside an earlier one only extends that. */
export function replaceAll(text: string, replacements: Replacement[]): string {
  let result = "";
  let at = 0;
  for (const next of replacements.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    if (next.start >= at) result += text.slice(at, next.start) + next.text;
    at = Math.max(at, next.end);
  }
  return result + text.slice(at);
}

/**
 * Matches a model's encrypted thinking, and an image, as OpenAI's and Google's APIs write them. These can look like a
 * secret only by chance, and the API would refuse them if they changed.
 */
const OPAQUE_STRING =
  /(?:"(?:encrypted_content|reasoningEncryptedContent|thoughtSignature)":"|"data:image\/\w+;base64,|"mimeType":"image\/\w+","data":")[\w+/=-]{200}[\w+/=-]*"/g;

/** Returns undefined if `text` is not a JSON object or array. */
export function redactJson(text: string, found: Found[]): string | undefined {
  if (!/^\s*[{[]/.test(text) || !isJson(text)) return undefined;
  const { values, blocks } = outline(text);
  const dropped: Replacement[] = [];
  const opaque = Array.from(text.matchAll(OPAQUE_STRING), ({ index, 0: all }) => ({
    start: index,
    end: index + all.length,
  }));
  let secrets = found.filter((secret) => !opaque.some((range) => overlap(secret, range)));
  for (const block of blocks) {
    const inside = secrets.filter((secret) => overlap(secret, block));
    if (inside.length === 0) continue;
    const { type, signature, media_type: mediaType } = JSON.parse(text.slice(block.start, block.end));
    // An image's data and encrypted thinking can look like a secret only by chance, and the model's API would refuse
    // them if they changed.
    const isOpaque = type === "redacted_thinking" || (type === "base64" && /^image\/|\/pdf$/.test(mediaType));
    const isSigned = type === "thinking" && typeof signature === "string";
    if (!isOpaque && !isSigned) continue;
    secrets = secrets.filter((secret) => !overlap(secret, block));
    const signatureStart = isSigned ? text.indexOf(`"${signature}"`, block.start) : 0;
    const signed = { start: signatureStart, end: signatureStart + (isSigned ? signature.length : 0) + 1 };
    const held = isSigned && inside.find((secret) => !overlap(secret, signed));
    // Thinking that was altered no longer matches its signature, so the whole block goes. A text block takes its place,
    // because the API refuses an empty message, and later lines name this line as their parent.
    if (held) dropped.push({ ...block, text: `{"type":"text","text":"[REDACTED: thinking that held ${held.name}]"}` });
  }

  const redacted = replaceAll(text, [...dropped, ...secrets.map(placeholderOf)]);
  if (isJson(redacted)) return redacted;
  // A secret was a number, or reached beyond one string. Each value that it touches is then replaced by a string.
  const whole = secrets.flatMap((secret) =>
    values
      .filter((value) => overlap(value, secret))
      .map((value) => {
        const isInside = text[value.start] === '"' && secret.start > value.start && secret.end < value.end;
        return isInside ? placeholderOf(secret) : { ...value, text: `"${placeholderOf(secret).text}"` };
      }),
  );
  return replaceAll(text, [...dropped, ...whole]);
}

const overlap = (a: Range, b: Range): boolean => a.start < b.end && b.start < a.end;

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const BLOCK_TYPES = ['"thinking"', '"redacted_thinking"', '"base64"'];

/** Where the strings and numbers of valid JSON lie, and the objects that may be a block of one of `BLOCK_TYPES`. */
function outline(json: string): { values: Range[]; blocks: Range[] } {
  const values: Range[] = [];
  const blocks: Range[] = [];
  const open: { start: number; isBlock: boolean }[] = [];
  const token = /["{}]|-?\d[\d.eE+-]*/g;
  for (let match = token.exec(json); match; match = token.exec(json)) {
    const start = match.index;
    if (match[0] === "{") open.push({ start, isBlock: false });
    else if (match[0] === "}") {
      const object = open.pop();
      if (object?.isBlock) blocks.push({ start: object.start, end: start + 1 });
    } else {
      if (match[0] === '"') token.lastIndex = endOfString(json, start);
      values.push({ start, end: token.lastIndex });
      const object = open.at(-1);
      if (object && BLOCK_TYPES.some((type) => json.startsWith(type, start))) object.isBlock = true;
    }
  }
  return { values, blocks };
}

function endOfString(json: string, start: number): number {
  let at = start + 1;
  while (json[at] !== '"') at += json[at] === "\\" ? 2 : 1;
  return at + 1;
}
