import { readFileSync } from "node:fs";

const IMPORT = /^import .*;$/gm;

/** The `js` blocks of docs/adapters.md, by the second-level heading that they stand under. */
export const RECIPES = new Map(
  readFileSync(new URL("../../docs/adapters.md", import.meta.url), "utf8")
    .split(/^## /m)
    .map((section) => [section.split("\n")[0], [...section.matchAll(/^```js\n(.*?)^```/gms)].map(([, code]) => code)]),
);

/** Code that runs around the one recipe whose text contains `has`. */
export interface Around {
  has: string;
  before?: string;
  after?: string;
}

/**
 * A program that runs a section's recipes in order, as a reader would. `setUp` defines what they take for granted. Each
 * recipe sees the names of those before it, and may declare them again.
 */
export function programOf(section: string, setUp: string, arounds: Around[]): string {
  const recipes = RECIPES.get(section);
  for (const { has } of arounds)
    expect(
      recipes.filter((code) => code.includes(has)),
      has,
    ).toHaveLength(1);
  const steps = recipes.map((code) => {
    const { before = "", after = "" } = arounds.find(({ has }) => code.includes(has)) ?? {};
    return `${before}\n{\n${code}\n${after}`;
  });
  const program = ['import assert from "node:assert/strict";', setUp, ...steps, "}".repeat(steps.length)].join("\n");
  return [...new Set(program.match(IMPORT)), program.replace(IMPORT, "")].join("\n");
}
