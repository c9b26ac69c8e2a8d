// Runs the worked example of docs/design.md, and checks that the document shows what is really stored after each step.
import { readFileSync } from "node:fs";
import { brotliDecompressSync } from "node:zlib";
import { useServer } from "../harness/server.js";

const server = useServer();

/** The bytes of an unencrypted block, with a dot for each zero. The format is in src/worker/storage/blocks.ts. */
function contentOf(block: Buffer) {
  const body = block.subarray(13, -8);
  return (block[1] === 1 ? brotliDecompressSync(body) : body).toString().replaceAll("\0", ".");
}

async function describeBlocks() {
  const tails = await server.sql("SELECT start, data FROM tails ORDER BY start");
  const packed = await server.sql(
    "SELECT start, at, b.size, key FROM blocks b JOIN packs p ON p.id = b.pack ORDER BY start",
  );
  const described = tails.map(({ start, data }) => `tail at ${start} "${contentOf(Buffer.from(data, "base64"))}"`);
  for (const { start, at, size, key } of packed) {
    described.push(`in a pack at ${start} "${contentOf((await server.getObject(key)).subarray(at, at + size))}"`);
  }
  return described;
}

async function describeStore() {
  const parts = await server.sql(
    "SELECT s.name, sequence, revision FROM parts JOIN sessions s ON s.id = session ORDER BY s.position, sequence",
  );
  const revisions = await server.sql("SELECT number, base, origin, recipe, dead FROM revisions ORDER BY number");
  const describeRevision = ({ number, base, origin, recipe, dead }) => {
    const numbers = JSON.parse(recipe);
    const pieces = [];
    for (let at = 0; at < numbers.length; at += 2) {
      const [source, start] = numbers[at] < 0 ? [`r${base}`, -1 - numbers[at]] : ["log", origin + numbers[at]];
      pieces.push(`${source}[${start}..${start + numbers[at + 1]}]`);
    }
    return `r${number} = ${pieces.join(" + ")}${dead ? " (dead)" : ""}`;
  };
  return [
    `parts      ${parts.map(({ name, sequence, revision }) => `${name}#${sequence} → r${revision}`).join(", ")}`,
    `revisions  ${revisions.map(describeRevision).join("\n           ")}`,
    `blocks     ${(await describeBlocks()).join(", ")}`,
  ].join("\n");
}

test("the design document shows what each step of its example stores", async () => {
  const owner = await server.newOwner();
  const save = (notes) => owner.save({ session: "trip", parts: { notes } });
  const states = [];
  const record = async () => states.push(await describeStore());

  await save({ text: "Go to Paris." });
  await record();
  await save({ text: " Book a room.", append: true });
  await record();
  const third = await save({ text: " Pack.", append: true });
  await record();
  const edit = await save({ text: "Rome", delta: { base: third.id, ops: [[0, 6], 4, [11, 20]] } });
  await record();
  const fork = await owner.ok("POST", `/v1/checkpoints/${edit.id}/fork`, { session: "copy" });
  await record();
  await owner.ok("DELETE", "/v1/sessions/trip");
  await server.sweep();
  await record();

  const { parts } = await owner.ok("GET", `/v1/checkpoints/${fork.id}?include=parts`);
  expect(parts.notes.text).toBe("Go to Rome. Book a room. Pack.");
  const shown = readFileSync("docs/design.md", "utf8").matchAll(/^```\n(parts {6}[^`]*)\n```$/gm);
  expect(Array.from(shown, ([, state]) => state)).toEqual(states);
});
