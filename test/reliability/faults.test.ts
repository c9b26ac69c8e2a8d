import { base64, entry, noise } from "../harness/data.js";
import { move } from "../harness/moves.js";
import { useServer } from "../harness/server.js";
import { type Scenario, sweepFaults, WAYS } from "./fault-sweep.js";

const server = useServer({}, { databases: 3 });
const KEY = { "idempotency-key": "retry" };
const big = (seed) => ({ base64: base64(noise(seed, 66_000)) });
const append = (text) => ({ session: "s", parts: { history: { text, append: true } } });
const post = (owner, path, body) => () => owner.send("POST", path, body, KEY);

/** A session that has left its first main, and stands at a second, which has an attachment and a call. */
async function mainsOfRun(owner) {
  const save = (key, fields) => owner.save({ session: "s", key, parts: { state: { text: key } }, ...fields });
  const left = await save("k1", { role: "main" });
  const head = await save("k2", { role: "main", attachments: { k2: { pending: { text: "write" } } } });
  await save("k3", { role: "call", namespace: "call", caller: "k2" });
  return { left, head };
}

const SCENARIOS: Record<string, Scenario> = {
  save: {
    async prepare(owner) {
      await owner.save({ session: "s", parts: { edited: big(1) } });
      const edited = { base64: base64(noise(1, 66_000).subarray(9)) };
      return post(owner, "/v1/checkpoints", { session: "s", parts: { edited, added: big(2), state: { json: 1 } } });
    },
  },
  append: {
    isOneCall: true,
    async prepare(owner) {
      await owner.save(append(entry(0)));
      return post(owner, "/v1/checkpoints", append(entry(1)));
    },
  },
  "the append that packs": {
    async prepare(owner) {
      for (const index of [0, 1, 2, 3]) await owner.save(append(`${index}`.repeat(65_000)));
      return post(owner, "/v1/checkpoints", append("4".repeat(65_000)));
    },
  },
  attach: {
    async prepare(owner) {
      await owner.save({ session: "s", key: "k" });
      return post(owner, "/v1/sessions/s/attachments", { key: "k", attachments: { write: big(1) } });
    },
  },
  "a save with attachments, which copies from two logs": {
    async prepare(owner) {
      const { id } = await owner.save({
        session: "s",
        key: "k",
        parts: { a: { text: "a long one" }, b: { text: "b" } },
      });
      await owner.ok("POST", "/v1/sessions/s/attachments", { key: "k", attachments: { w: { text: "replaced" } } });
      return post(owner, "/v1/checkpoints", {
        session: "s",
        sources: [...["a", "b"].map((part) => ({ checkpoint: id, part })), { key: "k", attachment: "w" }],
        attachments: { k: { w: { text: "new", pieces: [3, [1, 0, 1]] } } },
        parts: {
          c: {
            text: "",
            pieces: [
              [0, 0, 10],
              [2, 0, 4],
            ],
          },
        },
      });
    },
  },
  "a save that is planned from memory, with an attachment and pieces": {
    isOneCall: true,
    async prepare(owner) {
      const first = { text: "a long one", pieces: [10] };
      const { id } = await owner.save({ session: "s", key: "k", parts: { a: first } });
      return post(owner, "/v1/checkpoints", {
        session: "s",
        expectedHead: id,
        sources: [
          { checkpoint: id, part: "a" },
          { key: "k", attachment: "w" },
        ],
        attachments: { k: { w: { text: "new", pieces: [3, [0, 0, 1]], keep: "first" } } },
        parts: {
          a: {
            text: "",
            pieces: [
              [0, 0, 10],
              [1, 0, 4],
            ],
          },
        },
      });
    },
  },
  "an attachment that is planned from memory": {
    isOneCall: true,
    async prepare(owner) {
      await owner.save({ session: "s", key: "k" });
      return post(owner, "/v1/sessions/s/attachments", { key: "k", attachments: { write: { text: "small" } } });
    },
  },
  "an append whose memory is out of date": {
    async prepare(owner) {
      await owner.save(append(entry(0)));
      const { id } = await owner.save(append(entry(1)));
      await owner.ok("DELETE", `/v1/checkpoints/${id}`);
      return post(owner, "/v1/checkpoints", append(entry(2)));
    },
  },
  "a save that must follow its owner to another database": {
    async prepare(owner) {
      await owner.save({ session: "s", parts: { edited: big(1) } });
      await move(server, owner.id, (owner.owner.database % 3) + 1);
      await server.newIsolate();
      return post(owner, "/v1/checkpoints", { session: "s", parts: { added: big(2) } });
    },
  },
  upload: {
    async prepare(owner) {
      let sent = { status: 503 };
      return async () => {
        if (sent.status !== 201) sent = await owner.send("POST", "/v1/uploads", noise(1, 1000));
        const save = () =>
          post(owner, "/v1/checkpoints", { session: "s", parts: { big: { uploads: [sent.body.id] } } })();
        return sent.status === 201 ? save() : sent;
      };
    },
  },
  fork: {
    async prepare(owner) {
      const { id } = await owner.save({ session: "s", parts: { kept: { text: "kept" }, state: { json: { a: 1 } } } });
      return post(owner, `/v1/checkpoints/${id}/fork`, { session: "fork", patch: { state: { b: 2 } } });
    },
  },
  "fork a moment": {
    prepare: async (owner) =>
      post(owner, `/v1/checkpoints/${(await mainsOfRun(owner)).head.id}/fork`, { session: "fork" }),
  },
  "restore a moment that was left": {
    prepare: async (owner) => post(owner, `/v1/checkpoints/${(await mainsOfRun(owner)).left.id}/restore`, {}),
  },
  lease: {
    async prepare(owner) {
      const { id } = await owner.save({ session: "s" });
      return () => owner.send("PUT", `/v1/checkpoints/${id}/lease`, { holder: "run", seconds: 30 });
    },
  },
  import: {
    async prepare(owner) {
      await owner.save({ session: "s", key: "k", parts: { kept: big(1), history: { text: entry(0) } } });
      await owner.save({ session: "sub", parentSession: "s" });
      const { bytes } = await owner.send("GET", "/v1/sessions/s/export");
      await owner.ok("DELETE", "/v1/sessions/s");
      return post(owner, "/v1/imports", bytes);
    },
  },
  "delete a checkpoint": {
    retryMay: 404,
    async prepare(owner) {
      await owner.save(append(entry(0)));
      const { id } = await owner.save(append(entry(1)));
      return () => owner.send("DELETE", `/v1/checkpoints/${id}`);
    },
  },
  "delete a session": {
    retryMay: 404,
    async prepare(owner) {
      await owner.save(append(entry(0)));
      await owner.save({ session: "sub", parentSession: "s" });
      return () => owner.send("DELETE", "/v1/sessions/s");
    },
  },
};

describe.for(Object.entries(SCENARIOS))("%s", ([, scenario]) => {
  test.for(Object.entries(WAYS))("is all or nothing if its nth storage call %s", async ([, way], { annotate }) => {
    const points = await sweepFaults(server, scenario, way);
    expect(points).toBeGreaterThanOrEqual(scenario.isOneCall ? 1 : 2);
    await annotate(`${points} fault points`);
  });
});
