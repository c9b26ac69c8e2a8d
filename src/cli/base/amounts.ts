function parseAmount(text: string, units: Map<string, number>): number | undefined {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?([a-z]*)$/.exec(text.trim().toLowerCase()) ?? [];
  const size = units.get(unit);
  if (amount === undefined || size === undefined) return undefined;
  return Math.round(Number(amount) * size);
}

const SECONDS = new Map(Object.entries({ "": 1, s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 }));

/** `90`, `15m`, `12h`, `30d` or `2w`, in seconds. Undefined if the text is not a duration. */
export const secondsOf = (text: string): number | undefined => parseAmount(text, SECONDS);

const BYTES = new Map<string, number>([
  ["", 1],
  ["b", 1],
  ...[..."kmgt"].flatMap((letter, index): [string, number][] => [
    [letter, 1000 ** (index + 1)],
    [`${letter}b`, 1000 ** (index + 1)],
    [`${letter}ib`, 1024 ** (index + 1)],
  ]),
]);

/** `500`, `20MB` or `1GiB`, in bytes. Undefined if the text is not a size. */
export const bytesOf = (text: string): number | undefined => parseAmount(text, BYTES);

export const SIZE_EXAMPLE = "500KB, 20MB or 1GiB";
