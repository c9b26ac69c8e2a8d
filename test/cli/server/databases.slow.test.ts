import { once } from "node:events";
import { httpClient } from "../../harness/client.js";
import { killMoveAt } from "../../harness/moves.js";
import { useServer } from "../../harness/server.js";
import { CLI, newMachine } from "../harness.js";

test("cairn serve adds databases, keeps them and their window, and refuses fewer", async () => {
  const machine = newMachine();
  const serve = async (args, env = {}) => {
    const { child, done } = machine.start(process.execPath, [CLI, "serve", "--port", "0", "--json", ...args], { env });
    const stop = () => {
      child.kill("SIGINT");
      return done;
    };
    onTestFinished(async () => void (await stop()));
    return { ...JSON.parse(String((await once(child.stdout, "data"))[0])), stop };
  };
  let running = await serve([], { CAIRN_RETENTION_DAYS: "90" });
  const owner = httpClient(() => running.url, running.token);
  const saved = await owner.save({ session: "s", parts: { p: { text: "kept" } } });
  const { id } = (await owner.ok("GET", "/v1/me")).owner;
  await running.stop();

  running = await serve(["--databases", "2"]);
  const moved = await machine.ok(["admin", "owners", "move", id, "--to", "2"], { env: { CAIRN_URL: running.url } });
  expect(moved.stdout).toContain("lives in database 2");
  await running.stop();

  const fewer = await machine.run(["serve", "--port", "0", "--databases", "1"]);
  expect([fewer.code, fewer.stderr]).toEqual([64, expect.stringContaining("fewer than the 2")]);
  running = await serve([]);
  expect(await owner.list("/v1/checkpoints")).toEqual([saved]);
});

describe("with three databases", () => {
  const server = useServer({}, { databases: 3 });

  test("the admin's commands and the doctor cover them all", async () => {
    const machine = newMachine({ CAIRN_URL: server.url, CAIRN_ADMIN_TOKEN: server.adminToken });
    const json = async (...args) => JSON.parse((await machine.run([...args, "--json"])).stdout);
    const { owner, token } = await json("admin", "owners", "create", "acme", "--database", "2");
    expect((await machine.ok(["admin", "owners", "list", "--database", "2"])).stdout).toMatch(/acme +2 /);
    await server.client(token).save({ session: "s", ttlSeconds: 1 });
    await server.advance(2);
    expect(await json("admin", "claim")).toEqual({ state: "held", problem: null });

    await killMoveAt(server, owner.id, 3, "copied");
    await server.inject({ database: 1, times: 1e6 });
    expect((await machine.ok(["admin", "status"])).stdout).toMatch(
      /\n1 +The database did not.*\n2 .* leaving.*\n3 .* arriving/,
    );
    expect((await json("doctor")).findings).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ check: "database 1", state: "failed" }),
        expect.objectContaining({ check: "database 2", state: "warning" }),
        expect.objectContaining({ check: "large checkpoint", state: "ok" }),
      ]),
    );
    expect(await json("admin", "sweep", "--all")).toMatchObject({ checkpointsExpired: 1, failures: 1, more: true });
  });
});
