// A plain agent loop that survives being killed. Stop it at any moment and run it again: it goes on where it was.
//
//   CAIRN_TOKEN=... node examples/loop.mjs
import { setTimeout as sleep } from "node:timers/promises";
import { Cairn } from "cairn-checkpoints";

/** Stands in for a model: it takes its time, and gives the next number of the Collatz sequence. */
async function model(history) {
  await sleep(Number(process.env.STEP_MS ?? 500));
  const number = history.at(-1).content;
  return { role: "assistant", content: number % 2 === 0 ? number / 2 : 3 * number + 1 };
}

const session = new Cairn().session(process.env.CAIRN_SESSION ?? "loop-example");

const resumed = await session.load({
  traceId: "collatz-of-9",
  stateVersion: 1,
  maxAgeSeconds: 24 * 60 * 60,
  onFresh: (why) => console.log(`starting afresh: ${why.message}`),
});
const history = resumed?.parts.history ?? [{ role: "user", content: 9 }];
let step = resumed?.checkpoint.step ?? 0;
if (resumed) console.log(`resuming after step ${step}`);

while (history.at(-1).content !== 1) {
  history.push(await model(history));
  step += 1;
  await session.save({ history }, { step });
  console.log(`saved step ${step}`);
}

console.log(`result: ${history.map((message) => message.content).join(" ")}`);
await session.clear();
