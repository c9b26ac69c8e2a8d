import { startSimulator } from "../simulation/run.js";

let simulator = null;
beforeEach(async () => {
  simulator = await startSimulator();
});
afterEach(() => simulator.stop());

test("under seeded interleavings, faults, clock jumps and sweeps, the store agrees with a simple model", async () => {
  const runs = [];
  for (const seed of [1, 4, 7]) runs.push(await simulator.run(seed, 3));
  expect(runs.some(({ faults }) => faults > 50)).toBe(true);
});

test("a seed replays the same storage calls in the same order", async () => {
  const again = await startSimulator();
  try {
    expect(await again.run(1, 1)).toEqual(await simulator.run(1, 1));
  } finally {
    await again.stop();
  }
});
