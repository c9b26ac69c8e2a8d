import { once } from "node:events";
import { statSync } from "node:fs";
import { join } from "node:path";
import { httpClient } from "../../harness/client.js";
import { CLI, newMachine } from "../harness.js";

/** Starts `cairn serve`, and returns what it printed once it is ready. */
async function serve(machine, env = {}) {
  const { child, done } = machine.start(process.execPath, [CLI, "serve", "--port", "0"], { env });
  const stop = () => {
    child.kill("SIGINT");
    return done;
  };
  onTestFinished(async () => void (await stop()));
  const [printed] = await Promise.race([once(child.stdout, "data"), done.then(({ stderr }) => [stderr])]);
  const text = String(printed);
  return { text, url: /http:\S+?(?=,)/.exec(text)?.[0], stop };
}

test("the first start prints a token and a curl line that works, and both data and token survive a restart", async () => {
  const machine = newMachine();
  const first = await serve(machine);
  const token = /CAIRN_TOKEN=(\S+)/.exec(first.text)[1];
  expect(first.text).not.toContain(`#token=${token}`);
  const saved = JSON.parse((await machine.start("sh", ["-c", /curl .*/.exec(first.text)[0]]).done).stdout);
  expect(saved).toMatchObject({ session: "hello", sequence: 1 });
  expect(statSync(join(machine.root, ".cairn/admin-token")).mode & 0o777).toBe(0o600);

  const rival = await machine.run(["serve", "--port", "0"]);
  expect([rival.code, rival.stderr]).toEqual([1, expect.stringContaining("already serving")]);
  const taken = await machine.run(["serve", "--port", new URL(first.url).port, "--data", "elsewhere"]);
  expect([taken.code, taken.stderr]).toEqual([1, expect.stringContaining("is in use")]);
  const { stderr } = await first.stop();
  expect(
    stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toContainEqual(expect.objectContaining({ route: "/v1/checkpoints", status: 201 }));

  const second = await serve(machine);
  expect(second.text).not.toContain(token);
  for (const credential of [token, /#token=(\S+)/.exec(second.text)[1]]) {
    expect(await httpClient(() => second.url, credential).list("/v1/checkpoints")).toEqual([saved]);
  }
});

test("a wrong setting stops the start, by name", async () => {
  const ran = await newMachine().run(["serve", "--port", "0"], { env: { CAIRN_GC_GRACE_SECONDS: "a week" } });
  expect([ran.code, ran.stderr]).toEqual([64, expect.stringContaining("CAIRN_GC_GRACE_SECONDS")]);
});
