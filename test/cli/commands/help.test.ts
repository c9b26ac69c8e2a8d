import { readFileSync } from "node:fs";
import { Command } from "commander";
import { expect, it } from "vitest";
import { EXIT } from "../../../src/cli/base/errors.js";
import { COMMANDS } from "../../../src/cli/commands/index.js";
import { drawTree } from "../../../src/cli/commands/shared/draw-tree.js";

const manual = readFileSync("docs/cli.md", "utf8");

it.each(COMMANDS)("%s is in the manual, and each of its help pages ends in examples", async (name, _summary, load) => {
  expect(manual).toMatch(new RegExp(`^\\|[^|]*\`${name}\\b`, "m"));
  const command = new Command(name);
  (await load())(command);
  const pages = [command];
  for (const page of pages) {
    pages.push(...page.commands);
    const help = [];
    page.configureOutput({ writeOut: (text) => help.push(text) }).outputHelp();
    expect(help.join("")).toMatch(/\nExamples:\n( {2}.*cairn .*\n)+$/);
  }
});

it("documents every exit code, none of which is the 2 that blocks Claude Code", () => {
  const documented = [...manual.matchAll(/^\| (\d+) +\|/gm)].map(([, code]) => Number(code));
  expect(documented).toEqual(Object.values(EXIT));
  expect(documented).not.toContain(2);
});

it("draws branches that cross, a second root, and a checkpoint whose parent is gone", () => {
  const nodes = ["h:a", "g:b", "f:a", "e:a", "d:gone", "c:", "a:b", "b:"].map((pair) => pair.split(":"));
  const rows = drawTree(nodes.map(([id, parent]) => ({ id, parent: parent || null })));
  expect(rows.map(({ graph, node }) => `${graph} ${node?.id ?? ""}`.trim())).toEqual([
    "* h",
    "│ * g",
    "│ │ * f",
    "│ │ │ * e",
    "│ │ │ │ * d",
    "│ │ │ │ * c",
    "├─│─┴─╯",
    "* │ a",
    "├─╯",
    "* b",
  ]);
});
