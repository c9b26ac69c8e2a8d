import { entry, noise, sha256 } from "../harness/data.js";
import { expectError } from "../harness/errors.js";
import { useServer } from "../harness/server.js";

const server = useServer();
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

test("50 agents on their own sessions and 20 on one, with sweeps running, lose and double nothing", async () => {
  const owner = await server.newOwner();
  const STEPS = 6;
  const line = (agent, step) => entry(agent * STEPS + step, step === 3 && agent % 5 === 0 ? 70_000 : 3000);
  const sessionOf = (agent) => (agent < 50 ? `own${agent}` : "shared");
  let saving = true;
  const sweeps = times(2, async () => {
    for (let run = 0; saving && run < 50; run++)
      expect((await server.admin.ok("POST", "/v1/admin/sweep")).failures).toBe(0);
  });
  const saved = await times(70, async (agent) => {
    const mine = [];
    for (let step = 0; step < STEPS; step++) {
      const text = line(agent, step);
      mine.push({
        text,
        ...(await owner.save({ session: sessionOf(agent), parts: { history: { text, append: true } } })),
      });
      // Gives collection something to do, under the feet of the next append.
      if (step === 2) await owner.ok("DELETE", `/v1/checkpoints/${mine[1].id}`);
    }
    return mine;
  }).finally(() => {
    saving = false;
  });
  await sweeps;

  for (const session of new Set(saved.flat().map((one) => one.session))) {
    const inOrder = saved
      .flat()
      .filter((one) => one.session === session)
      .sort((a, b) => a.sequence - b.sequence);
    expect(inOrder.map(({ sequence }) => sequence)).toEqual(inOrder.map((_, index) => index + 1));
    expect(sha256(await owner.part(inOrder.at(-1).id, "history"))).toBe(
      sha256(inOrder.map(({ text }) => text).join("")),
    );
  }
  expect((await owner.ok("GET", "/v1/usage")).checkpoints).toBe(70 * (STEPS - 1));
});

test("of ten 16 MiB bodies at once, only as many as fit the memory budget are held, and all land in the end", async () => {
  const owner = await server.newOwner();
  const bytes = noise(1, (16 << 20) - 1000);
  const send = (index) => {
    const form = new FormData();
    form.append("session", `s${index}`);
    form.append("big", new File([bytes], "big"));
    return owner.send("POST", "/v1/checkpoints", form);
  };

  // Those that were admitted are stopped at R2, with their bodies in memory.
  await server.inject({ mode: "pause", op: "put", times: 100 });
  const refused = [];
  const responses = times(10, async (index) => {
    const response = await send(index);
    if (response.status !== 201 && refused.push(index) === 8) await server.inject();
    return response;
  });
  for (const response of (await responses).filter(({ status }) => status !== 201)) {
    expectError(response, 503, "UNAVAILABLE", "memory");
    expect(response.headers.get("retry-after")).toBe("1");
  }
  expect(refused).toHaveLength(8);
  for (const index of refused) expect((await send(index)).body.parts.big.sha256).toBe(sha256(bytes));
  const saved = await owner.list("/v1/checkpoints");
  expect(saved).toHaveLength(10);
  for (const { id } of [saved[0], saved[9]]) expect(sha256(await owner.part(id, "big"))).toBe(sha256(bytes));
});
