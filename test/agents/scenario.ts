import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { shellWord } from "../../src/formats/text/shell.js";
import { useServer } from "../harness/server.js";
import type { Driver } from "./drivers/driver.js";
import type { ModelRequest } from "./model/protocol.js";
import { type Step, startModel, UNSCRIPTED } from "./model/server.js";
import { newSandbox, type Sandbox } from "./sandbox.js";

const SESSION = "run-42";
const PASSWORD = "kq83Lm2xVw71Zp0d";

/**
 * The tests that every coding agent must pass, with its real program. Starting one takes seconds, so each test checks
 * several things along one story. It returns their set-up, for tests of one agent alone.
 */
export function testAgent(driver: Driver) {
  const server = useServer();
  const shell = (command: string) => ({ call: driver.shell(command) });

  /** A repository in which `cairn init` has run, and the means to go on with its session elsewhere. */
  async function setUp(flags = "") {
    const [model, owner] = await Promise.all([startModel(), server.newOwner()]);
    const variables = { CAIRN_URL: server.url, CAIRN_TOKEN: owner.token, CAIRN_SESSION: SESSION };
    const sandbox = newSandbox(driver, model, variables);
    sandbox.makeRepository();
    await sandbox.run(`cairn init ${driver.name} ${flags}`);

    /** Scripts a turn, and returns its prompt for the shell. */
    function turn(prompt: string, ...steps: Step[]) {
      model.script(prompt, ...steps);
      return shellWord(prompt);
    }

    /** Throws the sandbox away, resumes `ref` in a new one, and runs the printed line for one more turn. */
    async function resumeElsewhere(ref: string | string[], ...steps: Step[]) {
      sandbox.destroy();
      const other = newSandbox(driver, model, variables, "other place/my_app.v2");
      const line = (await other.ok(["resume", ...[ref].flat(), "--workspace", other.project])).stdout
        .trim()
        .split("\n")
        .at(-1);
      await other.run(`cd / && ${driver.resumed(line, turn("Go on elsewhere.", ...steps, { text: "Went on." }))}`);
      return { other, request: model.requestFor("Go on elsewhere.") };
    }

    const checkpoints = () => owner.list(`/v1/checkpoints?session=${SESSION}&order=asc`);
    const turnNames = async () =>
      (await checkpoints()).map(({ name }) => name).filter((name) => /^turn-\d+$/.test(name));
    const status = async () => (await owner.ok("GET", `/v1/sessions/${SESSION}`)).status;
    return { model, sandbox, turn, resumeElsewhere, checkpoints, turnNames, status };
  }

  const resultsIn = ({ messages }: ModelRequest) =>
    messages.flatMap(({ role, text }) => (role === "tool" ? [text] : [])).join("\n");

  /** The file that the model is told has the rest of a long result. */
  const readLongResult = (request: ModelRequest) =>
    driver.longResultPath && readFileSync(driver.longResultPath.exec(resultsIn(request))[1], "utf8");

  /** A command that never ends, and a wait until it has started. Its mark lies in `.git`, so that it is not saved. */
  function endlessCall({ project }: Sandbox) {
    // An agent would ask before it ran a command that names `.git`.
    writeFileSync(join(project, "endless.sh"), "touch .git/started; sleep 300\n");
    async function started(agent: ReturnType<Sandbox["start"]>) {
      while (!existsSync(join(project, ".git/started"))) {
        const ended = await Promise.race([agent.done, sleep(50)]);
        if (ended) throw new Error(`The agent ended before its endless call:\n${ended.output}`);
      }
    }
    return { step: shell("sh endless.sh"), started };
  }

  test("one resident serves a turn's hooks, and ends with the agent", async () => {
    const { sandbox, turn, checkpoints } = await setUp();
    const calls = ["sleep 3", "mkdir inner && cd inner", "sleep 0.5", "sleep 1"].map(shell);
    const agent = sandbox.start(driver.first(turn("Look around.", ...calls, { text: "Looked." })));
    const seen = new Set<number>();
    // Hooks that come before the first resident listens each start one, so the count begins once those have settled.
    const hasSettled = () => existsSync(join(sandbox.project, "inner"));
    while (!(await Promise.race([agent.done, sleep(50)])))
      for (const pid of hasSettled() ? sandbox.residents() : []) seen.add(pid);
    expect([(await agent.done).code, seen.size]).toEqual([0, 1]);
    await expect.poll(sandbox.residents, { timeout: 20_000 }).toEqual([]);
    await sandbox.run("cairn flush");
    expect((await checkpoints()).filter(({ metadata }) => metadata.trigger === "tool")).toHaveLength(4);
  });

  test("turn 2 of 3 resumes on another machine, with its files and without its secrets", async () => {
    const { sandbox, turn, resumeElsewhere, checkpoints, turnNames, status } = await setUp();
    writeFileSync(join(sandbox.project, ".env"), `DB_PASSWORD=${PASSWORD}\n`);
    const write = { call: driver.write(join(sandbox.project, "notes.txt"), "one\n") };
    await sandbox.run(driver.first(turn("Write the notes.", write, shell("cat .env"), { text: "Wrote the notes." })));
    await sandbox.run(
      driver.next(
        turn("Add a line.", shell("echo two >> notes.txt"), shell("ls no-such-file"), { text: "Added a line." }),
      ),
    );
    await sandbox.run(driver.next(turn("Start anew.", shell("mv notes.txt old.txt"), { text: "Started anew." })));
    await sandbox.run("cairn flush");

    expect(await turnNames()).toEqual(["turn-1", "turn-2", "turn-3"]);
    expect(await status()).toBe("completed");
    const saved = await checkpoints();
    expect(saved.map(({ name }) => name)).toContain("turn-3-before-destructive");
    const { metadata } = saved.find(({ name }) => name === "turn-2");
    const { name: shellTool } = driver.shell("");
    expect(metadata).toMatchObject({
      tools: { [shellTool]: 2 },
      errors: { [shellTool]: 1 },
      filesChanged: ["notes.txt"],
    });
    expect(metadata.tokens).toMatchObject({ input: 300, output: 21 });
    const diff = await sandbox.run("cairn diff turn-1 turn-2");
    expect(diff.match(/^ {2}[+-] (user|assistant|call|result|error)\b.*/gm)).toEqual([
      "  + user: Add a line.",
      `  + call ${shellTool}: echo two >> notes.txt`,
      expect.stringMatching(/^ {2}\+ result:/),
      `  + call ${shellTool}: ls no-such-file`,
      expect.stringMatching(/^ {2}\+ error: .*no-such-file/),
      "  + assistant: Added a line.",
    ]);

    const { other, request } = await resumeElsewhere("turn-2", shell("echo four >> notes.txt"));
    for (const text of ["Write the notes.", "Wrote the notes.", "Add a line.", "Added a line."])
      expect(request.body).toContain(text);
    for (const text of ["Start anew.", "Started anew.", PASSWORD]) expect(request.body).not.toContain(text);
    expect(new Set(request.body.match(/\[REDACTED: \w+/g))).toEqual(new Set(["[REDACTED: DB_PASSWORD"]));
    expect([other.read("notes.txt"), other.read("old.txt")]).toEqual(["one\ntwo\nfour\n", undefined]);
    // The hooks came along with the files, and save on from there.
    await other.run("cairn flush");
    const said = JSON.parse(await other.run("cairn cat turn-3 turn"));
    expect(said).toMatchObject({ prompt: "Go on elsewhere.", reply: "Went on." });
  });

  test("a run that is killed in its first turn resumes with every finished tool call, and a long result", async () => {
    const { model, sandbox, turn, resumeElsewhere, checkpoints } = await setUp();
    const endless = endlessCall(sandbox);
    // opencode may drop what it has not yet read of a command's output when the command exits.
    const longCall = shell("seq 100000 130000; sleep 1");
    const steps = [longCall, shell("echo a > a.txt"), shell("echo b > b.txt; echo made-$((40 + 2))")];
    const agent = sandbox.start(driver.first(turn("Do it all.", ...steps, endless.step)));
    await endless.started(agent);
    agent.killAll();
    await agent.done;

    // No flush: the hooks' background process sends the last finished call's checkpoint.
    const callsSaved = async () =>
      (await checkpoints().catch(() => [])).filter(({ metadata }) => metadata.trigger === "tool");
    await expect.poll(callsSaved, { timeout: 60_000 }).toHaveLength(steps.length);
    const longResult = readLongResult(model.requests.at(-1));
    const { other, request } = await resumeElsewhere("latest");
    expect([other.read("a.txt"), other.read("b.txt")]).toEqual(["a\n", "b\n"]);
    expect(request.body).toContain("Do it all.");
    expect(resultsIn(request)).toContain("made-42");
    if (driver.longResultPath) {
      expect(longResult).toContain("\n115000\n");
      expect(readLongResult(request)).toBe(longResult);
    }
  });

  test("a second conversation gets names of its own, and neither SIGTERM nor an API error is a completed run", async () => {
    const { sandbox, turn, checkpoints, status } = await setUp();
    const testRuns = [shell("node --test no-such-file"), shell("node --test")];
    await sandbox.run(driver.first(turn("Run the tests.", ...testRuns, { text: "Ran them." })));
    const endless = endlessCall(sandbox);
    await sandbox.run(driver.first(turn("Say more.", shell("echo a > a.txt"), { text: "More." })));
    const agent = sandbox.start(driver.next(turn("Wait.", endless.step)));
    await endless.started(agent);
    agent.child.kill("SIGTERM");
    await agent.done;
    await sandbox.run("cairn flush");

    expect(await status()).toBe("interrupted");
    const names = (await checkpoints()).flatMap(({ name }) => name ?? []);
    expect(names).toContain("turn-1");
    const passed = (await checkpoints()).filter(({ metadata }) => metadata.trigger === "tests-passed");
    expect(passed).toMatchObject([{ metadata: { tools: { [driver.shell("").name]: 2 } } }]);
    expect(names).toEqual([...new Set(names)]);

    // Claude Code tries a refused request a dozen times.
    const refusals = Array(100).fill({ refusal: "No such model" });
    expect((await sandbox.start(driver.first(turn("Fail.", ...refusals))).done).output).toContain("No such model");
    await sandbox.run("cairn flush");
    expect(await status()).toBe(driver.failsUnannounced ? "interrupted" : "failed");
  });

  test("with the server down, a subagent, a compaction and the slash command are all saved later", async () => {
    const { model, sandbox, turn, resumeElsewhere, checkpoints, turnNames } = await setUp();
    turn("Make the helper's file.", shell("echo sub > sub.txt"), driver.subagentReply?.("Done.") ?? { text: "Done." });
    const last = { text: "Delegated.", inputTokens: driver.tokensThatCompact };
    await sandbox.run(driver.first(turn("Delegate.", ...driver.subagent("Make the helper's file."), last)));
    expect(sandbox.read("sub.txt")).toBe("sub\n");

    await server.inject({ mode: "fail", times: 1_000_000 });
    turn("Carry on.", shell("echo c > c.txt"), { text: "Carried on." });
    await driver.compactAndRun(sandbox, shellWord("Carry on."), model);
    expect(model.requestFor("Carry on.").body).toContain(UNSCRIPTED);
    expect(sandbox.read("c.txt")).toBe("c\n");
    await server.inject();
    expect(await turnNames()).toEqual(["turn-1"]);
    await sandbox.run("cairn flush");
    expect(await turnNames()).toEqual(["turn-1", "turn-2"]);

    // The model does as the slash command's text says.
    model.script(
      "my-mark",
      ({ messages }) =>
        shell(`${/create: `(.*) \[NAME\]`/.exec(messages.map(({ text }) => text).join("\n"))[1]} my-mark`),
      { text: "Marked." },
    );
    await sandbox.run(driver.slashCommand("create my-mark"));
    await sandbox.run("cairn flush");
    const saved = await checkpoints();
    expect(saved.find(({ name }) => name === "my-mark")?.metadata.trigger).toBe("manual");
    const triggers = saved.map(({ metadata }) => metadata.trigger);
    expect(triggers.includes("before-compaction")).toBe(!driver.compactsUnannounced);
    expect(new Set(saved.map(({ metadata }) => metadata.agentSessionId)).size).toBe(1);

    const { other, request } = await resumeElsewhere("turn-2");
    expect([other.read("sub.txt"), other.read("c.txt")]).toEqual(["sub\n", "c\n"]);
    for (const text of [UNSCRIPTED, "Carried on."]) expect(request.body).toContain(text);
  });

  test("it checkpoints itself over MCP, and goes back to an earlier message on the same machine", async () => {
    const { model, sandbox, turn, checkpoints } = await setUp("--mcp");
    const mark = { call: driver.mcp("create_checkpoint", { name: "good", reason: "It works" }) };
    const together = { call: [driver.shell("ls"), driver.shell("echo good-$((40 + 2)) | tee a.txt")] };
    const steps = [together, mark, shell("echo spoilt > a.txt")];
    await sandbox.run(driver.first(turn("Try it.", ...steps, { text: "Tried it." })));
    expect(await checkpoints()).toContainEqual(expect.objectContaining({ name: "good", notes: "It works" }));

    const { message } = (await sandbox.cairn("messages", "--all")).find(({ text }) => text.includes("tee a.txt"));
    const { command } = await sandbox.cairn("resume", "latest", "--at-message", message);
    await sandbox.run(driver.resumed(command, turn("Try again.", { text: "Tried again." })));
    expect(sandbox.read("a.txt")).toBe("good-42\n");
    const request = model.requestFor("Try again.");
    expect(resultsIn(request)).toContain("good-42");
    for (const text of ["spoilt", "Tried it."]) expect(request.body).not.toContain(text);
    expect((await sandbox.cairn("messages")).map(({ text }) => text)).toEqual(["Try it.", "Try again."]);
    // The messages from before the resume still have their files.
    await sandbox.run(`cairn fork latest again --at-message ${message}`);
    expect(await sandbox.run("cairn cat latest a.txt --session again")).toBe("good-42\n");
  });

  return setUp;
}
