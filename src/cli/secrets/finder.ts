import { hashOf } from "../base/disk.js";
import { FORMATS, type SecretFormat } from "./formats.js";
import { fromUtf16 } from "./unwrap.js";
import type { HeldSecret } from "./values.js";

/** Where a secret lies in some bytes. */
export interface Found {
  start: number;
  end: number;
  /** What the placeholder calls it. */
  name: string;
  /** Whether it is sure enough to withhold the file. */
  withholds: boolean;
}

/** What is tried wherever `text` occurs. `text` has one character for each byte. */
type Needle = { text: string } & ({ format: SecretFormat } | { format?: undefined; held: HeldSecret; form: Form });

/** `named` is a value with its name before it. `base64` may be broken over lines. */
type Form = "plain" | "named" | "base64";

const SLOTS = 1 << 16;
const slotOf = (threeBytes: number): number => Math.imul(threeBytes, 0x9e3779b1) >>> 16;
const LINE_BREAK = /(?:\\+[nr]|[\r\n])+/y;
const WORD_BEFORE = /(?<=[A-Za-z0-9])(?<!\\[nrt]|\\u....|%[0-9A-F]{2}|\[\d*m)/y;
/** A value that is shorter than this counts only as a whole word, because it could be a piece of another. */
const SHORTEST_INSIDE_WORDS = 12;

/**
 * Finds the known formats and the given values in one pass, whose speed hardly depends on how many there are: a table
 * says for any three bytes whether a needle starts with them.
 */
export class SecretFinder {
  /** Changes whenever the finder could find something else. What was worked out with another digest is out of date. */
  readonly digest: string;
  private readonly held: HeldSecret[];
  private table: { isUsed: Uint8Array; needles: Map<number, Needle[]> } | undefined;

  constructor(held: HeldSecret[] = []) {
    this.held = held;
    // A short value is found only after its name.
    const sought = held.map(({ name, value, certainty }) => (certainty === "short" ? `${name}=${value}` : value));
    const values = [...new Set(sought)].sort();
    this.digest = hashOf(JSON.stringify([FORMATS.map(({ pattern }) => pattern.source), values])).slice(0, 8);
  }

  /** The first secret that would withhold a file, in text of any encoding. */
  findSure(bytes: Buffer): Found | undefined {
    const text = fromUtf16(bytes);
    return [...this.find(bytes), ...(text ? this.find(text) : [])].find(({ withholds }) => withholds);
  }

  /** The secrets in `bytes`, in order. Those that overlap are joined. */
  find(bytes: Buffer): Found[] {
    this.table ??= buildTable(this.held);
    const text = bytes.toString("latin1");
    const found: Found[] = [];
    const { isUsed, needles } = this.table;
    for (let at = nextCandidate(bytes, isUsed, 0); at >= 0; at = nextCandidate(bytes, isUsed, at + 1)) {
      for (const needle of needles.get(bytes.readUIntBE(at, 3)) ?? []) {
        const match = matchAt(text, at, needle);
        if (match) found.push(match);
      }
    }
    const joined: Found[] = [];
    // Of two matches of the same text, the surer one gives the name.
    found.sort((a, b) => a.start - b.start || b.end - a.end || Number(b.withholds) - Number(a.withholds));
    for (const next of found) {
      const last = joined.at(-1);
      if (!last || next.start >= last.end) joined.push(next);
      else Object.assign(last, { end: Math.max(last.end, next.end), withholds: last.withholds || next.withholds });
    }
    return joined;
  }
}

function nextCandidate(bytes: Buffer, isUsed: Uint8Array, from: number): number {
  let three = ((bytes[from] ?? 0) << 8) | (bytes[from + 1] ?? 0);
  for (let at = from + 2, end = bytes.length; at < end; at++) {
    three = ((three << 8) | (bytes[at] as number)) & 0xffffff;
    if (isUsed[slotOf(three)]) return at - 2;
  }
  return -1;
}

function buildTable(held: HeldSecret[]): { isUsed: Uint8Array; needles: Map<number, Needle[]> } {
  const table = { isUsed: new Uint8Array(SLOTS), needles: new Map<number, Needle[]>() };
  const all: Needle[] = [
    ...FORMATS.flatMap((format) => format.starts.map((text) => ({ text, format }))),
    ...held.flatMap(needlesOf),
  ];
  for (const needle of all) {
    const { text } = needle;
    const three = (text.charCodeAt(0) << 16) | (text.charCodeAt(1) << 8) | text.charCodeAt(2);
    table.isUsed[slotOf(three)] = 1;
    const same = table.needles.get(three);
    if (same) same.push(needle);
    else table.needles.set(three, [needle]);
  }
  return table;
}

/** The ways in which a value may be written. */
function needlesOf(held: HeldSecret): Needle[] {
  const { name, value, certainty } = held;
  const needles = (form: Form, texts: string[]): Needle[] =>
    [...new Set(texts)].map((text) => ({ text: Buffer.from(text).toString("latin1"), held, form }));
  if (certainty === "short") {
    const separators = name ? ["=", '="', '=\\"', "='", ": ", " = ", ' = "', ' = \\"'] : [];
    return needles(
      "named",
      separators.map((separator) => name + separator + value),
    );
  }
  return [...needles("plain", escapedForms(value)), ...needles("base64", value.length < 8 ? [] : base64Forms(value))];
}

function escapedForms(value: string): string[] {
  if (/^[\w.-]+$/.test(value)) return [value];
  const inJson = (text: string): string => JSON.stringify(text).slice(1, -1);
  const asCode = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const json = inJson(value);
  const url = encodeURIComponent(Buffer.from(value).toString());
  const strictUrl = url.replace(/[!'()*]/g, (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`);
  // Python escapes all that is not ASCII, Go also `<>&`, and PHP the slash. A tool's JSON output is escaped once more
  // when it is put in a transcript.
  const once = [json, json.replace(/[^ -~]/g, asCode), json.replace(/[<>&]/g, asCode), json.replaceAll("/", "\\/")];
  const urls = [url, strictUrl, strictUrl.replaceAll("%20", "+"), strictUrl.replaceAll("%2F", "/")];
  return [value, ...once, ...once.map(inJson), ...urls];
}

/**
 * Base64 takes bytes in threes, so a value inside longer data has three forms. Each is cut to the characters that
 * depend on the value alone.
 */
function base64Forms(value: string): string[] {
  const bytes = Buffer.from(value);
  const forms = [0, 1, 2].map((shift) =>
    Buffer.concat([Buffer.alloc(shift), bytes])
      .toString("base64")
      .slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3)),
  );
  // A needle is missed if a line break falls within its first three characters. Then the rest of it is still found.
  const rests = forms.filter((form) => form.length >= 16).map((form) => form.slice(3));
  return [...forms, ...rests, ...forms.map((form) => form.replaceAll("+", "-").replaceAll("/", "_"))];
}

function matchAt(text: string, at: number, needle: Needle): Found | undefined {
  if (needle.format) return text.startsWith(needle.text, at) ? matchFormat(text, at, needle.format) : undefined;
  const { held, form } = needle;
  const end =
    form === "base64"
      ? endAcrossLines(text, at, needle.text)
      : text.startsWith(needle.text, at) && at + needle.text.length;
  if (!end) return undefined;
  if (form !== "base64" && held.value.length < SHORTEST_INSIDE_WORDS) {
    WORD_BEFORE.lastIndex = at;
    if (WORD_BEFORE.test(text) || /[A-Za-z0-9]/.test(text[end] ?? "")) return undefined;
  }
  const start = form === "named" ? end - Buffer.byteLength(held.value) : at;
  return { start, end, name: held.label, withholds: held.certainty === "sure" };
}

function matchFormat(text: string, at: number, { name, pattern, accepts, withholds }: SecretFormat): Found | undefined {
  pattern.lastIndex = at;
  const [whole, kept = ""] = pattern.exec(text) ?? [];
  const secret = whole?.slice(kept.length);
  if (!secret || accepts?.(secret) === false) return undefined;
  const start = at + kept.length;
  const end = start + secret.length;
  return { start, end, name, withholds: withholds(secret, text.slice(end, end + 100)) };
}

/** Where `needle` ends if it starts at `start`, when line breaks in the text are passed over. */
function endAcrossLines(text: string, start: number, needle: string): number | undefined {
  let at = start;
  for (let index = 0; index < needle.length; index++, at++) {
    if (text[at] === needle[index]) continue;
    LINE_BREAK.lastIndex = at;
    if (!LINE_BREAK.test(text) || text[LINE_BREAK.lastIndex] !== needle[index]) return undefined;
    at = LINE_BREAK.lastIndex;
  }
  return at;
}
