// The public surface: the routes, fields, exports, members, commands and flags that a program can use. Each entry is
// "SUBJECT: NAME". The fixture records those that the user docs show, and the test fails if one of them is gone.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Command } from "commander";
import { COMMANDS } from "../../src/cli/commands/index.js";
import { OPENAPI_FILE } from "../harness/contract.js";

const SURFACE_FILE = "test/compatibility/fixtures/surface.txt";

/** A schema's fields by path, and the values of its enums. An optional field ends in "?": changing that is a break too. */
function* fieldsOf(schema, path = "") {
  if (!schema || typeof schema !== "object") return;
  for (const value of schema.enum ?? []) yield `${path}=${value}`;
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    yield `${path}.${name}${schema.required?.includes(name) ? "" : "?"}`;
    yield* fieldsOf(field, `${path}.${name}`);
  }
  yield* fieldsOf(schema.items, `${path}[]`);
  yield* fieldsOf(schema.additionalProperties, `${path}.*`);
  for (const other of [schema.anyOf, schema.oneOf, schema.allOf].flat()) yield* fieldsOf(other, path);
}

const requiredOf = (schema) => [...(schema?.required ?? []), ...(schema?.allOf?.flatMap(requiredOf) ?? [])];

/** The OpenAPI document with each `$ref` replaced by its schema, so that the schemas' names are free to change. */
function readOpenApi() {
  const text = readFileSync(OPENAPI_FILE, "utf8");
  const inline = (json: string) =>
    JSON.parse(json, (_, value) => {
      const schema = value?.$ref && schemas[value.$ref.split("/").at(-1)];
      return schema ? inline(JSON.stringify(schema)) : value;
    });
  const { schemas } = JSON.parse(text).components;
  return inline(text);
}

function* httpEntries() {
  const { paths, components } = readOpenApi();
  for (const field of fieldsOf(components.schemas.Error)) yield `any error: ${field}`;
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, { parameters = [], requestBody, responses }] of Object.entries(methods)) {
      const route = `${method.toUpperCase()} ${path}`;
      for (const one of parameters) if (one.in !== "path") yield `${route} takes: ${one.name}`;
      // One entry for all that a request must have, so that it is gone if the route comes to need more.
      const needed = [
        ...parameters.filter((one) => one.required && one.in !== "path").map((one) => one.name),
        ...requiredOf(requestBody?.content["application/json"]?.schema),
      ];
      yield `${route} needs: [${needed.sort()}]`;
      for (const [label, body] of Object.entries({ body: requestBody, ...responses })) {
        if (label >= 400) continue;
        for (const { schema } of Object.values(body?.content ?? {}))
          for (const field of fieldsOf(schema)) yield `${route} ${label}: ${field}`;
      }
    }
  }
}

/** The names that a declaration file exports, types included. */
function* exportedNames(file: string) {
  const text = readFileSync(file, "utf8");
  for (const [, list] of text.matchAll(/^export (?:type )?\{([^}]*)\}/gm)) yield* list.match(/\w+(?=\s*(,|$))/g) ?? [];
  for (const [, name] of text.matchAll(/^export (?:declare )?(?:class|interface|type|const|function) (\w+)/gm))
    yield name;
  for (const [, from] of text.matchAll(/^export (?:type )?\* from "(.*)\.js"/gm))
    yield* exportedNames(join(dirname(file), `${from}.d.ts`));
}

/** The public members of the classes that are declared beside an entry point. */
function* memberEntries(folder: string, classes: Set<string>) {
  const declarations = readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith(".d.ts"))
    .map((name) => readFileSync(join(folder, name), "utf8"))
    .join("\n");
  for (const [, name, body] of declarations.matchAll(/^export declare class (\w+)[^\n]*\{\n([\s\S]*?)^\}/gm)) {
    if (!classes.has(name) && !new RegExp(`^export declare class ${name} extends Routes`, "m").test(declarations))
      continue;
    for (const [, member] of body.matchAll(
      /^ {4}(?:readonly |get |static )*(?!private |protected |constructor)(\w+)[?(<:]/gm,
    ))
      yield `${name} has: ${member}`;
  }
}

async function* sdkEntries() {
  for (const [entry, files] of Object.entries(JSON.parse(readFileSync("package.json", "utf8")).exports)) {
    if (!files.types) continue;
    const names = new Set(exportedNames(files.types));
    for (const name of names) yield `sdk ${entry} exports: ${name}`;
    for (const name of Object.keys(await import(pathToFileURL(resolve(files.default)).href)))
      yield `sdk ${entry} exports the value: ${name}`;
    for (const member of memberEntries(dirname(files.types), names)) yield `sdk ${entry} ${member}`;
  }
}

function* commandEntries(parent: string, command) {
  yield `${parent}: ${command.name()}`;
  const at = `${parent} ${command.name()}`;
  for (const { long } of command.options) yield `${at}: ${long}`;
  for (const sub of command.commands) yield* commandEntries(at, sub);
}

/** All that this version offers, documented or not. */
export async function surface() {
  const entries = new Set(httpEntries());
  for await (const entry of sdkEntries()) entries.add(entry);
  for (const [name, , load] of COMMANDS) {
    const command = new Command(name);
    (await load())(command);
    for (const entry of commandEntries("cairn", command)) entries.add(entry);
  }
  return entries;
}

const wordsOf = (text: string) => text.match(/(?:--)?\w+(?:-\w+)*/g) ?? [];

/** The entries whose name, and whose route's path if they have one, use only words that `markdown` shows as code. */
export function shownIn(markdown: string, entries: Iterable<string>) {
  const shown = new Set(markdown.match(/```[\s\S]*?```|`[^`]+`/g)?.flatMap(wordsOf));
  return [...entries].filter((entry) => {
    const [subject, name] = entry.split(": ");
    const path = /^[A-Z]+ (\S+)/.exec(subject)?.[1].replace(/\{\w+\}/g, "") ?? "";
    return wordsOf(`${path} ${name}`).every((word) => shown.has(word));
  });
}

/** The fixture has one line for each subject, with all its names. */
export function recordedSurface() {
  const lines = readFileSync(SURFACE_FILE, "utf8").split("\n").filter(Boolean);
  return lines.flatMap((line) => {
    const [subject, names] = line.split(": ");
    return names.split(" ").map((name) => `${subject}: ${name}`);
  });
}

/** Adds what the user docs now show to the fixture. It removes nothing: a deliberate break is edited out by hand. */
export async function recordSurface() {
  const docs = readdirSync("docs").filter((name) => name.endsWith(".md") && name !== "design.md");
  const markdown = ["README.md", ...docs.map((name) => `docs/${name}`)].map((file) => readFileSync(file, "utf8"));
  const lines = new Map();
  for (const entry of [...new Set([...recordedSurface(), ...shownIn(markdown.join("\n"), await surface())])].sort()) {
    const [subject, name] = entry.split(": ");
    lines.set(subject, `${lines.get(subject) ?? `${subject}:`} ${name}`);
  }
  writeFileSync(SURFACE_FILE, `${[...lines.values()].join("\n")}\n`);
}
