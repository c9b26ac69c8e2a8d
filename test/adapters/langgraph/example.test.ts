import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { Cairn } from "../../../src/client/index.js";
import { useOwners } from "../helpers.js";

const { connect } = useOwners();
const EXAMPLE = ["examples/langgraph.mjs"];

test("the LangGraph example is killed midway and resumes at the step that it was in", async () => {
  const { url, token } = await connect();
  const env = { CAIRN_URL: url, CAIRN_TOKEN: token };
  const first = spawn(process.execPath, EXAMPLE, {
    env: { ...env, STEP_MS: "300" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exit = once(first, "exit");
  const begun = [];
  for await (const line of createInterface(first.stdout)) {
    if (line.startsWith("working on") && begun.push(line) === 3) first.kill("SIGKILL");
  }
  expect(await exit).toEqual([null, "SIGKILL"]);

  const { stdout } = await promisify(execFile)(process.execPath, EXAMPLE, { env: { ...env, STEP_MS: "0" } });
  const lines = stdout.trim().split("\n");
  expect(lines[0]).toBe("resuming");
  expect(lines.filter((line) => begun.slice(0, -1).includes(line))).toEqual([]);
  expect(lines.slice(-2)).toEqual([
    "working on Oslo",
    "result: Plan the trip. > Bergen > Voss > Myrdal > Finse > Geilo > Oslo",
  ]);
});

test("the approval inbox asks in one process, and lists and answers in others", async () => {
  const { url, token } = await connect();
  const env = { CAIRN_URL: url, CAIRN_TOKEN: token };
  const run = async (...args) =>
    (await promisify(execFile)(process.execPath, ["examples/approval-inbox.mjs", ...args], { env })).stdout.trim();
  const thread = await run("ask", "ann", "120");
  expect(await run("list")).toBe(`${thread} waiting ann Refund 120 euros?`);
  expect(await run("answer", thread, "yes")).toBe("refunded 120 euros\napproved");
  expect(await new Cairn({ url, token }).sessions.list().toArray()).toMatchObject([{ status: "completed" }]);
});
