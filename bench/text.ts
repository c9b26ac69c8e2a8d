import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../test/harness/data.js";

/** Gives the next so many characters, and never the same stretch twice. */
export type Text = (length: number) => string;

/** The lockfile pins these, so every machine reads the same manuals, declarations and code. */
const PACKAGES = [
  "@langchain/core",
  "@langchain/langgraph",
  "@openai/agents-core",
  "@types/node",
  "ajv",
  "commander",
  "diff",
  "fast-check",
  "hono",
  "langsmith",
  "preact",
  "undici",
  "vite",
  "vitest",
  "zod/src",
];
const MOST_OF_A_FILE = 48_000;

let paths: string[] | undefined;

function shuffledPaths(): string[] {
  const all = PACKAGES.flatMap((name) =>
    readdirSync(join("node_modules", name), { recursive: true, encoding: "utf8" })
      .filter((path) => /\.(md|ts|js)$/.test(path) && !/(^|\/)(cjs|libcjs|node_modules)\//.test(path))
      .map((path) => `node_modules/${name}/${path}`),
  );
  return all
    .map((path) => `${sha256(path)}${path}`)
    .sort()
    .map((keyed) => keyed.slice(64));
}

/** Real text, of the kinds that a coding agent reads and writes. Each call starts at the same place. */
export function realText(): Text {
  paths ??= shuffledPaths();
  const rest = paths.values();
  const seen = new Set<string>();
  let held = "";
  return (length) => {
    while (held.length < length) {
      const { value: path, done } = rest.next();
      if (done) throw new Error("The installed packages hold too little text for this scale");
      const file = readFileSync(path, "utf8").slice(0, MOST_OF_A_FILE);
      const isMinified = file.length > 200 * file.split("\n").length;
      if (!isMinified && !seen.has(file)) held += file;
      seen.add(file);
    }
    const taken = held.slice(0, length);
    held = held.slice(length);
    // A cut may fall inside a surrogate pair.
    return taken.toWellFormed();
  };
}

export function message(text: Text, index: number, length: number): { id: string; role: string; content: string } {
  return { id: sha256(String(index)).slice(0, 32), role: index % 2 ? "assistant" : "user", content: text(length) };
}

/** A line of a JSONL history, of about 4 KB. */
export function line4k(text: Text, index: number): Buffer {
  return Buffer.from(`${JSON.stringify(message(text, index, 3750))}\n`);
}

/** Stands in for a transcript where none is given: short prompts, middling replies and a few long tool results. */
export function madeUpTranscript(text: Text, lines: number): Buffer {
  const lengths = [200, 900, 300, 6000, 500, 150, 2500, 700, 12_000, 1200];
  const entries = Array.from({ length: lines }, (_, index) => message(text, index, lengths[index % lengths.length]));
  return Buffer.from(entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
}
