import { startSimulator } from "../simulation/run.js";

/** Runs seeds, each for so many rounds, in a workerd of their own. */
async function simulate(seeds: number[], rounds: number, direct: boolean) {
  const simulator = await startSimulator({ direct });
  onTestFinished(() => simulator.stop());
  const runs = [];
  for (const seed of seeds) runs.push(await simulator.run(seed, rounds));
  return runs;
}

test("under seeded interleavings, faults, clock jumps and sweeps, the store agrees with a simple model", async () => {
  const runs = await simulate([1, 4, 7], 3, false);
  expect(runs.some(({ faults }) => faults > 50)).toBe(true);
});

test("a seed replays the same storage calls in the same order, on miniflare's stores and on a soak's", async () => {
  expect(await simulate([3], 2, true)).toEqual(await simulate([3], 2, false));
});
