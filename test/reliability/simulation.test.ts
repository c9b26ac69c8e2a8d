import { startSimulator } from "../simulation/run.js";

/** Runs seeds, each for so many rounds, in a workerd of their own. */
async function simulate(seeds: number[], rounds: number) {
  const simulator = await startSimulator();
  onTestFinished(() => simulator.stop());
  const runs = [];
  for (const seed of seeds) runs.push(await simulator.run(seed, rounds));
  return runs;
}

test("under seeded interleavings, faults, clock jumps, sweeps and moves, the store agrees with a simple model", async () => {
  const runs = await simulate([3, 4, 5], 3);
  expect(runs.some(({ faults }) => faults > 50)).toBe(true);
  expect(runs.every(({ moves }) => moves > 0)).toBe(true);
});

test("a seed replays the same storage calls in the same order", async () => {
  expect(await simulate([3], 2)).toEqual(await simulate([3], 2));
});
