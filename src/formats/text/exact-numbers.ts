const NUMBER = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;
/** A double keeps any number of up to 15 digits whose exponent has up to two. This finds the others. */
const LONG_NUMBER = /(?:^|[:,[])\s*(-?\d(?:[\d.]{15}|[\d.]*[eE][+-]?\d{3})[\d.eE+-]*)/g;
/** In valid JSON: an escape, a quote, or a number. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
/** With this many long numbers, as in embeddings, it is faster to write the whole value again and compare the texts. */
const MANY_NUMBERS = 1000;

/**
 * A JSON number that a double would change, such as a decimal with 25 digits. It is saved again with its `digits`. In
 * arithmetic it is the nearest double.
 */
export class ExactNumber extends Number {
  readonly digits: string;

  constructor(digits: string) {
    super(digits);
    if (!NUMBER.test(digits)) throw new TypeError(`${JSON.stringify(digits)} is not a JSON number`);
    this.digits = digits;
    Object.freeze(this);
  }

  override toString(): string {
    return this.digits;
  }

  /** `JSON.stringify` cannot write these digits as a number, so it gets them as text. */
  toJSON(): string {
    return this.digits;
  }
}

/**
 * Whether reading this JSON number as a double and writing it again gives another number. `1.10` and `1.1` are the same
 * number, but an integer must not turn into `1e+21`.
 */
export function losesDigits(digits: string): boolean {
  const written = String(Number(digits));
  return written !== digits && (/^-?[1-9]\d*$/.test(digits) || canonical(written) !== canonical(digits));
}

/** A number's significant digits and exponent. Undefined for `Infinity`. */
function canonical(digits: string): string | undefined {
  const [, whole, fraction = "", exponent = "0"] = NUMBER.exec(digits) ?? [];
  if (whole === undefined) return undefined;
  const all = whole + fraction;
  const start = all.search(/[1-9]/);
  let end = all.length;
  while (all[end - 1] === "0") end--;
  return start < 0 ? "0" : `${all.slice(start, end)}e${Number(exponent) + whole.length - start}`;
}

/**
 * Like `JSON.parse`, but a number that a double would change is made by `exact` from its digits.
 *
 * Node 20 does not show a reviver the source text. So each such number is first replaced by a string that starts with a
 * random mark, which no string of the text has.
 */
export function parseExact(
  text: string,
  exact: (digits: string) => unknown = (digits) => new ExactNumber(digits),
): unknown {
  const rounded: unknown = JSON.parse(text);
  if (!mayLoseDigits(text, rounded)) return rounded;
  const mark = randomMark();
  let inString = false;
  const marked = text.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    return inString || token === '"' || !losesDigits(token) ? token : `"${mark}${token}"`;
  });
  if (marked.length === text.length) return rounded;
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? exact(value.slice(mark.length)) : value,
  );
}

/** Like `JSON.stringify`, but an `ExactNumber` is written as a number, with its digits. */
export function stringifyExact(value: unknown, indent?: number): string {
  const mark = randomMark();
  function marking(this: Record<string, unknown>, key: string, converted: unknown): unknown {
    return this[key] instanceof ExactNumber ? `${mark}${converted}` : converted;
  }
  return JSON.stringify(value, marking, indent)?.replace(new RegExp(`"${mark}([^"]+)"`, "g"), "$1");
}

const randomMark = (): string => `${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;

/** Parses the JSON of saved state. There, an integer that a double would change becomes a bigint. */
export function parsePartJson(text: string): unknown {
  return parseExact(text, (digits) => (/^-?\d+$/.test(digits) ? BigInt(digits) : new ExactNumber(digits)));
}

/** A quick test that may also take text inside a string for a number. */
function mayLoseDigits(text: string, rounded: unknown): boolean {
  let checked = 0;
  for (const [, digits] of text.matchAll(LONG_NUMBER)) {
    if (losesDigits(digits as string)) return true;
    if (++checked === MANY_NUMBERS && JSON.stringify(rounded) === text) break;
  }
  return false;
}
