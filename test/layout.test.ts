import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

/**
 * The order of the folders inside each folder, lowest first. A folder imports only from those before it, and names that
 * share a place do not import each other. Files that lie beside the folders are entry points, and come last.
 */
const ORDER = {
  src: ["protocol", "formats", "client worker", "adapters cli web"],

  "src/formats": ["text", "transcripts workspace", "langgraph"],

  "src/worker": [
    "platform",
    "storage",
    "model",
    "auth",
    "checkpoints",
    "retention",
    "sessions",
    "owners",
    "moves",
    "shares diff archive operations",
    "sweep",
    "http",
    "routes",
  ],

  "src/client": ["base", "json", "transport", "routes", "content", "session"],

  "src/adapters": ["shared", "claude langgraph openai-agents"],

  "src/cli": ["base", "secrets", "workspace server", "agents", "actions", "commands"],
  "src/cli/workspace": ["local", "git", "capture stored", "save", "restore"],
  "src/cli/agents": ["queue", "core", "claude codex gemini opencode"],
  "src/cli/agents/opencode": ["plugin"],
  "src/cli/commands": ["shared", "mcp resident"],

  "src/web": ["lib", "data", "ui", "actions conversation tree", "compare", "checkpoint", "sessions usage", "app"],
};

const files = readdirSync("src", { recursive: true, encoding: "utf8" })
  .map((file) => `src/${file.replaceAll("\\", "/")}`)
  .filter((file) => /\.tsx?$/.test(file));

/** Each file's imports within Cairn, dynamic ones and those of types included. */
const imports = new Map(
  files.map((file) => {
    const found = readFileSync(file, "utf8").matchAll(/\b(?:from|import)[\s(]*"(\.[^"]*)\.js"/g);
    const stems = Array.from(found, ([, path]) => posix.join(posix.dirname(file), path));
    return [file, stems.map((stem) => (files.includes(`${stem}.tsx`) ? `${stem}.tsx` : `${stem}.ts`))];
  }),
);

/** The place of a file or folder among its siblings, or -1 for a folder that the table lacks. */
function placeOf(parent, name) {
  if (/\.tsx?$/.test(name)) return Number.POSITIVE_INFINITY;
  return (ORDER[parent] ?? []).findIndex((names) => names.split(" ").includes(name));
}

/** Compares the two paths where they first differ. Files of one folder may import each other. */
function isAllowed(file, target) {
  const [from, to] = [file.split("/"), target.split("/")];
  const depth = from.findIndex((name, index) => name !== to[index]);
  const parent = from.slice(0, depth).join("/");
  const [importer, imported] = [placeOf(parent, from[depth]), placeOf(parent, to[depth])];
  return imported < importer || (importer === imported && !Number.isFinite(importer));
}

test("every folder of code has a place in the order", () => {
  const unplaced = files.flatMap((file) => {
    const names = file.split("/");
    const depth = names.findIndex((name, index) => index > 0 && placeOf(names.slice(0, index).join("/"), name) < 0);
    return depth < 0 ? [] : [names.slice(0, depth + 1).join("/")];
  });
  expect([...new Set(unplaced)]).toEqual([]);
});

test("the order allows an import from below, and none from above or beside", () => {
  expect(isAllowed("src/worker/routes/save.ts", "src/worker/storage/write.ts")).toBe(true);
  expect(isAllowed("src/worker/storage/write.ts", "src/worker/routes/save.ts")).toBe(false);
  expect(isAllowed("src/worker/diff/diff.ts", "src/worker/shares/read.ts")).toBe(false);
  expect(isAllowed("src/client/session/handle.ts", "src/client/index.ts")).toBe(false);
});

test("no import goes against the order", () => {
  expect(imports.get("src/worker/index.ts")).toContain("src/worker/app.ts");
  const wrong = [...imports].flatMap(([file, targets]) =>
    targets.filter((target) => !isAllowed(file, target)).map((target) => `${file} → ${target}`),
  );
  expect(wrong).toEqual([]);
});

test("no files import each other in a circle", () => {
  const circles = [];
  const done = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(" → "));
    else if (!done.has(file)) {
      for (const target of imports.get(file) ?? []) visit(target, [...path, file]);
      done.add(file);
    }
  };
  for (const file of files) visit(file, []);
  expect(circles).toEqual([]);
});
