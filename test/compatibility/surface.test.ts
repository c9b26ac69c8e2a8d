import { recordedSurface, shownIn, surface } from "./surface.js";

test("no documented route, field, export, command or flag has been removed", async () => {
  const [recorded, present] = [recordedSurface(), await surface()];
  expect(recorded).toEqual(
    expect.arrayContaining([
      "POST /v1/checkpoints body: .parts.*.append?",
      "GET /v1/checkpoints takes: idPrefix",
      "sdk . SessionHandle has: save",
      "sdk ./langgraph exports the value: CairnSaver",
      "cairn save: --workspace",
    ]),
  );
  expect(recorded.filter((entry) => !present.has(entry))).toEqual([]);
});

test("an entry counts as documented only if the docs show its words as code", () => {
  const shown = ["cairn save: --part", "GET /v1/checkpoints/{id} takes: include"];
  const others = ["cairn save: --tag", "cairn save: --include", "GET /v1/tokens takes: include"];
  expect(shownIn("Use `--part`, not --tag.\n```\nGET /v1/checkpoints/ID?include\n```", [...shown, ...others])).toEqual(
    shown,
  );
});
