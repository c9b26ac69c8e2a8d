import { recordedSurface, surface } from "./surface.js";

test("no route, field, export, command or flag has been removed, and each new one is recorded", async () => {
  const [recorded, present] = [new Set(recordedSurface()), new Set(await surface())];
  expect(
    [...recorded].filter((line) => !present.has(line)),
    "programs rely on these",
  ).toEqual([]);
  expect(
    [...present].filter((line) => !recorded.has(line)),
    "record these: npm run record",
  ).toEqual([]);
  for (const start of [
    "POST /v1/checkpoints body",
    "schema Checkpoint.parts",
    "sdk . has SessionHandle.save",
    "sdk ./langgraph exports",
    "cairn save --",
  ]) {
    expect(
      [...present].some((line) => line.startsWith(start)),
      start,
    ).toBe(true);
  }
});
