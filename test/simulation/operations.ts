import assert from "node:assert/strict";
import { applyDelta, findDelta } from "../../src/protocol/delta.js";
import { base64, noise, prose, sha256 } from "../harness/data.js";
import type { Changes, Expected, OwnerModel } from "./model.js";
import type { Scheduler } from "./scheduler.js";

const NAMES = ["history", "state", "files"];

/** What one owner's agents do. Each operation checks its answer against the model, and brings the model up to date. */
export class Agent {
  private readonly world: Scheduler;
  private readonly model: OwnerModel;
  private serial = 0;

  constructor(world: Scheduler, model: OwnerModel) {
    this.world = world;
    this.model = model;
  }

  private randomBelow = (limit: number) => Math.floor(this.world.random() * limit);
  private pick = (items) => items[this.randomBelow(items.length)];

  /** A checkpoint whose content is known: mostly a recent one, and sometimes one that is gone. */
  private pickCheckpoint(): Expected | undefined {
    const known = [...this.model.checkpoints.values()].filter(
      (one) => (one.state !== "gone" || this.randomBelow(20) === 0) && this.model.partsOf(one),
    );
    return this.pick(this.randomBelow(2) ? known.slice(-6) : known);
  }

  private newContent() {
    const seed = this.randomBelow(1e9);
    return this.randomBelow(40) === 0
      ? noise(seed, 66_000 + this.randomBelow(250_000))
      : Buffer.from(prose(seed, this.randomBelow(1500)));
  }

  private edit(old = Buffer.alloc(0)) {
    const [cut, resume] = [this.randomBelow(old.length + 1), this.randomBelow(old.length + 1)].sort((a, b) => a - b);
    const edits = [
      [old, this.newContent()],
      [this.newContent(), old.subarray(cut)],
      [old.subarray(0, cut), this.newContent(), old.subarray(resume)],
      [old.subarray(resume), old.subarray(0, cut)],
      [old],
      [this.newContent()],
    ];
    return Buffer.concat(old.length > 400_000 ? edits[5] : this.pick(edits));
  }

  /** Repeats a request until its answer is not 503, as a client would. */
  async send(method: string, path: string, body?: unknown, headers = {}) {
    for (let attempt = 0; attempt < 50; attempt++) {
      const response = await this.world.request(this.model.token, method, path, body, headers);
      if (response.status !== 503) return { ...response, retried: attempt > 0 };
    }
    throw new Error(`${method} ${path} stays unavailable`);
  }

  /**
   * Runs a request that needs some checkpoints, and checks its answer against the model. It must not succeed if one was
   * gone before it began, and must not fail if all are still live after it.
   */
  private async requestOnCheckpoint(needs: Expected | Expected[], request) {
    const states = () => [needs].flat().map((one) => this.model.stateAt(one, this.world.now));
    const ids = [needs].flat().map((one) => one.id);
    const before = states();
    const response = await request();
    if (response.status < 300) assert.ok(!before.includes("gone"), `one of ${ids} is used after it went`);
    else {
      assert.match(response.json().error.code, /NOT_FOUND|BASE_GONE/, response.bytes.toString());
      assert.ok(
        states().some((state) => state !== "live"),
        `one of ${ids} is lost: ${response.bytes}`,
      );
    }
    return response;
  }

  /**
   * Runs a request that may move a session's head. `checkAnswer` gets the response, the head before it (undefined if
   * another such request overlapped), and whether a deletion of the session overlapped. It returns the new head.
   */
  private async requestOnHead(session: string, request, checkAnswer) {
    const activity = this.model.activityOf(session);
    const [begun, alone, { head, deletions, deleting }] = [++activity.begun, activity.active++ === 0, activity];
    activity.head = undefined;
    const response = await request();
    activity.active--;
    const undisturbed = alone && activity.begun === begun;
    const next = checkAnswer(
      response,
      undisturbed ? head : undefined,
      deleting > 0 || activity.deletions !== deletions,
    );
    if (undisturbed) activity.head = next;
  }

  private async commit(
    session: string,
    path: string,
    body,
    changes: Changes,
    needs?: Expected | Expected[],
    source?: Expected,
    attached = new Map<string, Buffer>(),
  ) {
    const name = `op${this.serial++}`;
    const send = () => this.send("POST", path, { session, name, ...body }, { "idempotency-key": name });
    await this.requestOnHead(
      session,
      needs ? () => this.requestOnCheckpoint(needs, send) : send,
      (response, head, deleted) => {
        const expectedHead =
          head && this.model.stateAt(this.model.checkpoints.get(head), this.world.now) !== "live" ? undefined : head;
        if (response.status !== 201) {
          const { code } = response.json().error;
          const lostPart =
            code === "OFFSET_MISMATCH" &&
            !(expectedHead && this.model.partsOf(this.model.checkpoints.get(expectedHead))?.has("history"));
          assert.ok(needs || lostPart || (code === "NOT_FOUND" && deleted), response.bytes.toString());
          return head;
        }
        const saved = response.json();
        assert.equal(saved.name, name);
        assert.ok(!this.model.checkpoints.has(saved.id));
        if (body.parent !== undefined) assert.equal(saved.parent, body.parent);
        else if (expectedHead !== undefined) assert.equal(saved.parent, expectedHead, "the parent is not the head");
        this.model.checkpoints.set(saved.id, {
          id: saved.id,
          session,
          key: saved.key,
          from: source?.id ?? saved.parent,
          changes,
          createdAt: Date.parse(saved.createdAt),
          ttlSeconds: body.ttlSeconds ?? null,
          pinned: body.pinned ?? false,
          state: deleted ? "unsure" : "live",
          removals: 0,
          attachments: new Map(
            [...(source?.attachments.keys() ?? [])].map((name) => [name, undefined]).concat([...attached]),
          ),
          attachedInSave: attached,
        });
        return body.moveHead === false ? head : saved.id;
      },
    );
  }

  append = () => {
    const bytes = this.newContent();
    const parts = { history: { base64: base64(bytes), append: true } };
    return this.commit(
      this.pick(this.model.sessions),
      "/v1/checkpoints",
      { parts },
      { history: { bytes, append: true } },
    );
  };

  /** Sends parts whole, for the Worker to find what changed. */
  save = async () => {
    const like = this.pickCheckpoint();
    const changes: Changes = {};
    const parts = {};
    for (const name of NAMES.filter(() => this.randomBelow(2))) {
      const bytes = this.edit(like?.parts.get(name));
      changes[name] = name !== "history" && this.randomBelow(8) === 0 ? null : { bytes };
      parts[name] =
        changes[name] &&
        (this.randomBelow(12) === 0 ? { uploads: await this.upload(bytes) } : { base64: base64(bytes) });
    }
    const body = {
      parts,
      pinned: this.randomBelow(15) === 0,
      ...(this.randomBelow(3) === 0 && { key: `key${this.serial++}` }),
    };
    return this.commit(like?.session ?? this.pick(this.model.sessions), "/v1/checkpoints", body, changes);
  };

  private async upload(bytes: Buffer) {
    const cut = this.randomBelow(bytes.length + 1);
    const ids = [];
    for (const piece of [bytes.subarray(0, cut), bytes.subarray(cut)])
      ids.push((await this.send("POST", "/v1/uploads", piece)).json().id);
    return ids;
  }

  /** Sends only the change, against any checkpoint of any session. */
  delta = async () => {
    const base = this.pickCheckpoint();
    const [name, old] = this.pick([...(base?.parts ?? [])]) ?? [];
    if (!name) return this.save();
    const bytes = this.edit(old);
    const { ops, bytes: added } = findDelta(old, bytes);
    const parts = { [name]: { base64: base64(added), delta: { base: base.id, ops }, sha256: sha256(bytes) } };
    return this.commit(
      this.randomBelow(4) ? base.session : this.pick(this.model.sessions),
      "/v1/checkpoints",
      { parts },
      { [name]: { bytes } },
      base,
    );
  };

  /** Makes parts and an attachment out of pieces of other values: of any checkpoints, and of the same request. */
  pieces = async () => {
    const first = this.pickCheckpoint();
    if (!first) return this.save();
    const { session } = first;
    const needs = [first, this.pickCheckpoint(), this.pickCheckpoint()].slice(0, 1 + this.randomBelow(3));
    const sources = needs.flatMap(({ id, key, session: theirs, parts, attachedInSave }) => [
      ...[...parts].map(([part, bytes]) => ({ source: { checkpoint: id, part }, bytes })),
      ...[...(theirs === session ? attachedInSave : [])].map(([attachment, bytes]) => ({
        source: { key, attachment, sha256: sha256(bytes) },
        bytes,
      })),
    ]);
    // The save fails without any of `needs` only if each gives a source.
    if (needs.some(({ parts }) => parts.size === 0)) return this.save();

    const make = (source) => {
      const [pieces, added, all] = [[], [], []];
      for (let left = this.randomBelow(7); left > 0; left--) {
        const number = this.randomBelow(sources.length);
        const from = sources[number].bytes;
        const start = this.randomBelow(2) * this.randomBelow(from.length);
        const copied = from.subarray(start, start + (this.randomBelow(2) ? 100_000 : this.randomBelow(500)));
        const isNew = this.randomBelow(3) === 0;
        all.push(isNew ? this.newContent() : copied);
        pieces.push(isNew ? all.at(-1).length : [number, start, copied.length]);
        if (isNew) added.push(all.at(-1));
      }
      const bytes = Buffer.concat(all);
      sources.push({ source, bytes });
      return { bytes, input: { base64: base64(Buffer.concat(added)), pieces, sha256: sha256(bytes) } };
    };
    const key = `key${this.serial++}`;
    const write = make({ key, attachment: "write" });
    const made = NAMES.filter(() => this.randomBelow(2)).map((part) => [part, make({ part })] as const);
    const body = {
      key,
      sources: sources.map(({ source }) => source),
      attachments: { [key]: { write: write.input } },
      parts: Object.fromEntries(made.map(([name, { input }]) => [name, input])),
    };
    const changes = Object.fromEntries(made.map(([name, { bytes }]) => [name, { bytes }]));
    return this.commit(session, "/v1/checkpoints", body, changes, needs, undefined, new Map([["write", write.bytes]]));
  };

  branch = async () => {
    const parent = this.pickCheckpoint();
    if (!parent) return this.save();
    const bytes = this.newContent();
    const parts = {
      history: { base64: base64(bytes), append: true, offset: parent.parts.get("history")?.length ?? 0 },
    };
    const side = this.randomBelow(2) ? { moveHead: false, ttlSeconds: 86_400 + this.randomBelow(400_000) } : {};
    return this.commit(
      parent.session,
      "/v1/checkpoints",
      { parts, parent: parent.id, ...side },
      { history: { bytes, append: true } },
      parent,
    );
  };

  fork = async () => {
    const source = this.pickCheckpoint();
    if (!source) return this.save();
    const session = `fork${this.serial++}`;
    await this.commit(session, `/v1/checkpoints/${source.id}/fork`, {}, {}, source, source);
    this.model.sessions.push(session);
    this.model.sessions.splice(2, this.model.sessions.length - 5);
  };

  attach = async () => {
    const target = this.pickCheckpoint();
    if (!target?.key || target.state !== "live") return this.read();
    const [name, bytes] = [`w${this.serial++}`, this.newContent()];
    const body = { key: target.key, attachments: { [name]: { base64: base64(bytes) } } };
    assert.equal((await this.send("POST", `/v1/sessions/${target.session}/attachments`, body)).status, 200);
    target.attachments.set(name, bytes);
  };

  read = async (checkpoint = this.pickCheckpoint()) => {
    const attached = [...(checkpoint?.attachments ?? [])]
      .filter(([, bytes]) => bytes)
      .map(([name, bytes]) => [`attachments/${name}`, bytes]);
    const [path, bytes] =
      this.pick([...[...(checkpoint?.parts ?? [])].map(([name, part]) => [`parts/${name}`, part]), ...attached]) ?? [];
    if (!path) return this.save();
    const start = this.randomBelow(2) * this.randomBelow(bytes.length);
    const headers = start > 0 ? { range: `bytes=${start}-` } : {};
    const response = await this.requestOnCheckpoint(checkpoint, () =>
      this.send("GET", `/v1/checkpoints/${checkpoint.id}/${path}`, undefined, headers),
    );
    if (response.status < 300)
      assert.ok(response.bytes.equals(bytes.subarray(start)), `wrong bytes in ${checkpoint.id}/${path}`);
  };

  /** Reads all of a checkpoint's parts, as deltas against another. */
  load = async (checkpoint = this.pickCheckpoint(), have = this.pickCheckpoint()) => {
    if (!checkpoint) return this.save();
    const response = await this.requestOnCheckpoint(checkpoint, () =>
      this.send("GET", `/v1/checkpoints/${checkpoint.id}?include=deltas&have=${(have ?? checkpoint).id}`),
    );
    if (response.status === 200) this.checkParts(response.json());
  };

  checkParts({ id, parts }) {
    const expected = this.model.partsOf(this.model.checkpoints.get(id));
    assert.deepEqual(Object.keys(parts).sort(), [...expected.keys()].sort(), `wrong parts in ${id}`);
    for (const [name, part] of Object.entries(parts)) {
      const bytes = Buffer.from(part.base64, "base64");
      const base = part.delta && this.model.partsOf(this.model.checkpoints.get(part.delta.base)).get(name);
      assert.ok(
        expected.get(name).equals(base ? applyDelta(base, { ops: part.delta.ops, bytes }) : bytes),
        `wrong bytes in ${id}/${name}`,
      );
      if (part.sha256) assert.equal(part.sha256, sha256(expected.get(name)));
    }
  }

  latest = async () => {
    const session = this.pick(this.model.sessions);
    const activity = this.model.activityOf(session);
    const { head, begun } = activity;
    const response = await this.send("GET", `/v1/sessions/${session}/latest`);
    const expected = this.model.checkpoints.get(head);
    if (
      head === undefined ||
      activity.begun !== begun ||
      (expected && this.model.stateAt(expected, this.world.now) !== "live")
    )
      return;
    assert.equal(response.json().id ?? null, head, `the head of ${session} is wrong`);
  };

  restore = async () => {
    const target = this.pickCheckpoint();
    if (!target) return this.save();
    const request = () =>
      this.requestOnCheckpoint(target, () => this.send("POST", `/v1/checkpoints/${target.id}/restore`));
    await this.requestOnHead(target.session, request, (response) => (response.status === 200 ? target.id : undefined));
  };

  /** Deletes checkpoints. A 404 at the first try is a loss, unless they have expired or another request was removing them. */
  private async requestRemoval(session: string, path: string, targets: Expected[]) {
    const claims = targets.map((one) => ({ one, was: one.state, removals: ++one.removals }));
    for (const one of targets) if (one.state === "live") one.state = "unsure";
    await this.requestOnHead(
      session,
      () => this.send("DELETE", `${path}?force=true`),
      (response) => {
        assert.ok([200, 404].includes(response.status));
        for (const { one, was, removals } of claims) {
          const live =
            one.removals === removals && this.model.stateAt({ ...one, state: was }, this.world.now) === "live";
          assert.ok(response.status === 200 || response.retried || !live, `${one.id} is lost`);
          assert.ok(response.status === 404 || was !== "gone", `${one.id} is deleted after it went`);
          one.state = "gone";
        }
        return response.status === 200 ? response.json().head : undefined;
      },
    );
  }

  remove = async () => {
    const target = this.pickCheckpoint();
    return target ? this.requestRemoval(target.session, `/v1/checkpoints/${target.id}`, [target]) : this.save();
  };

  removeSession = async () => {
    const session = this.pick(this.model.sessions);
    const targets = [...this.model.checkpoints.values()].filter(
      (one) => one.session === session && one.state !== "gone",
    );
    const activity = this.model.activityOf(session);
    activity.deletions++;
    activity.deleting++;
    await this.requestRemoval(session, `/v1/sessions/${session}`, targets);
    activity.deleting--;
  };

  /** The cron's sweep, the admin's, or both at once. */
  sweep = async () => {
    const which = this.randomBelow(3);
    await Promise.all([
      which !== 0 && this.world.request("admin", "POST", "/v1/admin/sweep"),
      which !== 1 && this.world.cron().catch((error) => assert.equal(error.code, "UNAVAILABLE")),
    ]);
  };

  /** Moves the clock on. The jumps of one round add up to less than a day, which is how long an idempotency key lasts. */
  wait = async () => {
    this.world.now += this.randomBelow(20 * 60_000);
  };
}

/** One sweep makes about as many storage calls as fifty other operations. */
export const WEIGHTS = {
  append: 32,
  save: 18,
  delta: 20,
  pieces: 30,
  branch: 10,
  fork: 5,
  attach: 5,
  read: 30,
  load: 16,
  latest: 30,
  restore: 3,
  remove: 28,
  removeSession: 2,
  sweep: 1,
  wait: 2,
};
