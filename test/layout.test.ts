import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

/** What each layer may import beside itself, as docs/design.md has it. */
const BELOW = {
  routes: ["rules", "storage", "platform", "protocol"],
  rules: ["storage", "platform", "protocol"],
  storage: ["platform", "protocol"],
  platform: ["protocol"],
  commands: ["agents", "workspace", "server", "frame", "client", "protocol"],
  agents: ["workspace", "frame", "client", "protocol"],
  workspace: ["frame", "client", "protocol"],
  server: ["frame", "client", "protocol"],
  frame: ["client", "protocol"],
  adapters: ["client", "protocol"],
  web: ["client", "protocol"],
  client: ["protocol"],
  protocol: [],
};

function layerOf(file) {
  const [top, folder, rest] = file.split("/");
  if (top === "cli") return rest === undefined ? "commands" : folder;
  if (top !== "worker") return top;
  if (rest === undefined || folder === "routes" || folder === "http") return "routes";
  return folder === "storage" || folder === "platform" ? folder : "rules";
}

const files = readdirSync("src", { recursive: true, encoding: "utf8" })
  .map((file) => file.replaceAll("\\", "/"))
  .filter((file) => /\.tsx?$/.test(file));

/** Each file's imports within Cairn, dynamic ones and those of types included. */
const imports = new Map(
  files.map((file) => {
    const found = readFileSync(`src/${file}`, "utf8").matchAll(/\b(?:from|import)[\s(]*"(\.[^"]*)\.js"/g);
    const stems = Array.from(found, ([, path]) => posix.join(posix.dirname(file), path));
    return [file, stems.map((stem) => (files.includes(`${stem}.tsx`) ? `${stem}.tsx` : `${stem}.ts`))];
  }),
);

test("imports point one way", () => {
  expect(imports.get("worker/index.ts")).toContain("worker/app.ts");
  const wrong = [...imports].flatMap(([file, targets]) => {
    const allowed = [layerOf(file), ...BELOW[layerOf(file)]];
    return targets.filter((target) => !allowed.includes(layerOf(target))).map((target) => `${file} → ${target}`);
  });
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
