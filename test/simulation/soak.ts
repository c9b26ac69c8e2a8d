// npm run soak -- [--from SEED] [--seeds COUNT] [--rounds COUNT] [--jobs COUNT]
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { startSimulator } from "./run.js";

const defaults = { from: 1, seeds: 170, rounds: 8, jobs: availableParallelism() };
const options = Object.fromEntries(
  Object.entries(defaults).map(([name, value]) => [name, { type: "string", default: String(value) }]),
);
const { from, seeds, rounds, jobs } = Object.fromEntries(
  Object.entries(parseArgs({ options }).values).map(([name, value]) => [name, Number(value)]),
);

/** So many seeds run one after another on a new store. What a seed leaves there can change the calls of the next. */
const SEEDS_PER_STORE = 12;

const firstSeeds = Array.from(
  { length: Math.ceil(seeds / SEEDS_PER_STORE) },
  (_, index) => from + index * SEEDS_PER_STORE,
);
const totals = { seeds: 0, failed: 0, operations: 0, calls: 0, faults: 0, moves: 0 };

async function work() {
  for (let first = firstSeeds.shift(); first !== undefined; first = firstSeeds.shift()) {
    const simulator = await startSimulator();
    try {
      for (let seed = first; seed < Math.min(first + SEEDS_PER_STORE, from + seeds); seed++) {
        const counts = await simulator.run(seed, rounds);
        totals.seeds++;
        for (const name of ["operations", "calls", "faults", "moves"]) totals[name] += counts[name];
        console.log(`seed ${seed} passed; so far ${JSON.stringify(totals)}`);
      }
    } catch (error) {
      totals.failed++;
      console.error(error.message);
    }
    await simulator.stop();
  }
}

await Promise.all(Array.from({ length: jobs }, work));
console.log(
  `${totals.operations} operations, ${totals.calls} storage calls, ${totals.faults} faults, ${totals.moves} moves`,
);
console.log(`${totals.seeds} passed, ${totals.failed} failed`);
process.exitCode = totals.failed > 0 ? 1 : 0;
