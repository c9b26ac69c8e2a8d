// The public surface as lines, one for each thing that a program may rely on. A line that goes is a break.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Command } from "commander";
import { COMMANDS } from "../../src/cli/commands/index.js";
import { OPENAPI_FILE } from "../harness/contract.js";

export const SURFACE_FILE = "test/compatibility/fixtures/surface.txt";

/** Whether a field is required is part of its line, since a change either way breaks a sender or a reader. */
function* schemaLines(at: string, schema) {
  if (!schema || typeof schema !== "object") return;
  if (schema.$ref) yield `${at} is ${schema.$ref.split("/").at(-1)}`;
  for (const type of [schema.type ?? []].flat()) yield `${at} may be ${type}`;
  for (const value of schema.enum ?? []) yield `${at} may be ${JSON.stringify(value)}`;
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    const path = `${at}.${name}${schema.required?.includes(name) ? "" : "?"}`;
    const lines = [...schemaLines(path, field)];
    yield* lines.length > 0 ? lines : [`${path} may be anything`];
  }
  yield* schemaLines(`${at}[]`, schema.items);
  yield* schemaLines(`${at}.*`, schema.additionalProperties);
  for (const other of [schema.anyOf, schema.oneOf, schema.allOf].flat()) yield* schemaLines(at, other);
}

function* httpLines() {
  const { paths, components } = JSON.parse(readFileSync(OPENAPI_FILE, "utf8"));
  const requiredOf = (schema) =>
    schema?.$ref
      ? requiredOf(components.schemas[schema.$ref.split("/").at(-1)])
      : [...(schema?.required ?? []), ...(schema?.allOf?.flatMap(requiredOf) ?? [])];
  for (const [name, schema] of Object.entries(components.schemas)) yield* schemaLines(`schema ${name}`, schema);
  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, { parameters = [], requestBody, responses }] of Object.entries(methods)) {
      const route = `${method.toUpperCase()} ${path}`;
      for (const one of parameters) yield `${route} ${one.in} ${one.name}${one.required ? "" : "?"}`;
      // One line for all that a request must have, so that needing more changes it.
      const needed = [
        ...parameters.filter((one) => one.required).map((one) => one.name),
        ...requiredOf(requestBody?.content["application/json"]?.schema),
      ];
      yield `${route} needs [${needed.sort()}]`;
      const bodies = { [requestBody?.required ? "body" : "body?"]: requestBody, ...responses };
      for (const [name, body] of Object.entries(bodies).filter(([status, given]) => given && !(status >= 400))) {
        yield `${route} ${name}`;
        for (const [type, { schema }] of Object.entries(body.content ?? {}))
          yield* schemaLines(`${route} ${name} ${type} `, schema);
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
function* memberLines(folder: string, classes: Set<string>) {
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
      yield `${name}.${member}`;
  }
}

async function* sdkLines() {
  for (const [entry, files] of Object.entries(JSON.parse(readFileSync("package.json", "utf8")).exports)) {
    if (!files.types) continue;
    const names = new Set(exportedNames(files.types));
    for (const name of names) yield `sdk ${entry} exports ${name}`;
    for (const name of Object.keys(await import(pathToFileURL(resolve(files.default)).href)))
      yield `sdk ${entry} exports the value ${name}`;
    for (const member of memberLines(dirname(files.types), names)) yield `sdk ${entry} has ${member}`;
  }
}

function* commandLines(at: string, command) {
  yield at;
  for (const { long } of command.options) yield `${at} ${long}`;
  for (const sub of command.commands) yield* commandLines(`${at} ${sub.name()}`, sub);
}

export async function surface() {
  const lines = [...httpLines()];
  for await (const line of sdkLines()) lines.push(line);
  for (const [name, , load] of COMMANDS) {
    const command = new Command(name);
    (await load())(command);
    lines.push(...commandLines(`cairn ${name}`, command));
  }
  return [...new Set(lines)].sort();
}

export const recordedSurface = () => readFileSync(SURFACE_FILE, "utf8").split("\n").filter(Boolean);
