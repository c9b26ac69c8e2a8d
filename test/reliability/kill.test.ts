import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { applyDelta } from "../../src/protocol/delta.js";
import { httpClient } from "../harness/client.js";
import { base64, noise, seeded, sha256 } from "../harness/data.js";
import { verifyAll } from "../harness/operations.js";

const KILLS = 20;
const AGENTS = 4;

/** `cairn serve` in a process group of its own, so that Node and workerd can be killed at the same instant. */
async function serve(data: string) {
  const child = spawn(process.execPath, ["dist/cli.js", "serve", "--port", "0", "--data", data, "--json"], {
    detached: true,
    stdio: ["ignore", "pipe", "ignore"],
    env: { ...process.env, CAIRN_ADMIN_TOKEN: "admin", CAIRN_GC_GRACE_SECONDS: "0" },
  });
  const exited = once(child, "exit");
  const [line] = await Promise.race([once(createInterface({ input: child.stdout }), "line"), exited]);
  return {
    ...JSON.parse(line),
    async kill() {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, "SIGKILL");
      await exited;
    },
  };
}

test(`all that was acknowledged is there after each of ${KILLS} kills during concurrent saves`, {
  timeout: 600_000,
}, async ({ annotate, onTestFinished }) => {
  const data = await mkdtemp(join(tmpdir(), "cairn-kill-"));
  let server = await serve(data);
  onTestFinished(async () => {
    await server.kill();
    await rm(data, { recursive: true, force: true });
  });
  const owner = httpClient(() => server.url, server.token);
  const admin = httpClient(() => server.url, "admin");
  const random = seeded(1);
  // Every fifth piece is large enough to go to R2 before its batch.
  const piece = (agent, step) => noise(`${agent}/${step}`, step % 5 === 4 ? 66_000 : 700);
  const expected = (agent, last) => ({
    history: Buffer.concat(Array.from({ length: last + 1 }, (_, step) => piece(agent, step))),
    state: noise(`state ${agent}/${last}`, 300),
  });
  const deleted = new Set();
  const acknowledged = Array.from({ length: AGENTS }, () => []);

  for (let kill = 0; kill < KILLS; kill++) {
    let left = 3 + Math.floor(random() * 12);
    let killing = null;
    const agents = acknowledged.map(async (ids, agent) => {
      while (!killing) {
        const step = ids.length;
        const body = {
          session: `s${agent}`,
          step,
          parts: {
            history: { base64: base64(piece(agent, step)), append: true },
            state: { base64: base64(expected(agent, step).state) },
          },
        };
        // The save that a kill cut off is sent again, under its key, and must not be doubled.
        const response = await owner
          .send("POST", "/v1/checkpoints", body, { "idempotency-key": `${step}` })
          .catch(() => null);
        if (!response) return expect(killing).not.toBeNull();
        expect(response.status, response.text).toBe(201);
        ids.push(response.body.id);
        if (--left === 0) killing = server.kill();
      }
    });
    const sweeping = kill % 2 === 1 && admin.send("POST", "/v1/admin/sweep").catch(() => null);
    await Promise.all([...agents, sweeping]);
    await killing;

    server = await serve(data);
    for (const [agent, ids] of acknowledged.entries()) {
      const listed = await owner.list(`/v1/checkpoints?session=s${agent}&order=asc&limit=100&include=deltas`);
      const kept = ids.filter((id) => !deleted.has(id));
      expect(listed.slice(0, kept.length).map(({ id }) => id)).toEqual(kept);
      expect(listed.map(({ step }) => step + 1)).toEqual(listed.map(({ sequence }) => sequence));
      for (const [index, { step, parts }] of listed.entries()) {
        for (const [name, { delta, base64: text }] of Object.entries(parts)) {
          const bytes = Buffer.from(text, "base64");
          const read = delta ? applyDelta(expected(agent, listed[index - 1].step)[name], { ...delta, bytes }) : bytes;
          expect(sha256(read)).toBe(sha256(expected(agent, step)[name]));
        }
      }
      // So that the sweeps which are killed have something to collect and scrub.
      if (kept.length > 3) deleted.add((await owner.ok("DELETE", `/v1/checkpoints/${kept.at(-3)}`)).id);
    }
  }
  expect((await verifyAll(owner, { deep: true })).problems).toEqual([]);
  await annotate(`${acknowledged.flat().length} acknowledged saves`);
});
