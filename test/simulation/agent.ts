import assert from "node:assert/strict";
import { noise, prose } from "../harness/data.js";
import { type Changes, type Expected, NO_POLICY, type OwnerModel } from "./model.js";
import type { Scheduler } from "./scheduler.js";

/** Contents are cut from this, because making each anew would take longer than saving it. */
const TEXT = Buffer.from(prose(1, 500_000));

const MAX_FAILURES = 50;
/** About 50 runs of the cron, since faults cut most of them short. */
const MAX_WAITS_FOR_MOVE = 300;

export interface Commit {
  session: string;
  body: Record<string, unknown>;
  changes: Changes;
  /** The checkpoints without which it must fail. */
  needs?: Expected[];
  /** Whether a refusal is right for a reason of the operation's own. */
  excuses?: (error: { code: string; message: string; details?: Record<string, unknown> }) => boolean;
  forkOf?: Expected;
  attached?: Map<string, Buffer>;
}

/** One owner's agents: the choices and the checked requests from which `operations/` are made. */
export class Agent {
  readonly world: Scheduler;
  readonly model: OwnerModel;
  private serial = 0;

  constructor(world: Scheduler, model: OwnerModel) {
    this.world = world;
    this.model = model;
  }

  randomBelow = (limit: number) => Math.floor(this.world.random() * limit);
  oneIn = (count: number) => this.randomBelow(count) === 0;
  pick = (items) => items[this.randomBelow(items.length)];
  newName = (prefix: string) => `${prefix}${this.serial++}`;
  stateOf = (checkpoint: Expected) => this.model.stateAt(checkpoint, this.world.now);

  /** A checkpoint whose content is known: mostly a recent one, and sometimes one that is gone. */
  pickCheckpoint(fits = (_: Expected): unknown => true): Expected | undefined {
    const withGone = this.oneIn(20);
    const known = [...this.model.checkpoints.values()].filter(
      (one) => (one.state !== "gone" || withGone) && this.model.partsOf(one) && fits(one),
    );
    return this.pick(this.oneIn(2) ? known.slice(-6) : known);
  }

  newContent(): Buffer {
    // Some are too large for a tail, and a few of those for one block.
    if (this.oneIn(40))
      return noise(this.randomBelow(1e9), (this.oneIn(8) ? 263_000 : 66_000) + this.randomBelow(9000));
    return TEXT.subarray(this.randomBelow(TEXT.length - 1500)).subarray(0, this.randomBelow(1500));
  }

  edit(old = Buffer.alloc(0)): Buffer {
    const [cut, resume] = [this.randomBelow(old.length + 1), this.randomBelow(old.length + 1)].sort((a, b) => a - b);
    const added = this.newContent();
    const edits = [
      [old, added],
      [added, old.subarray(cut)],
      [old.subarray(0, cut), added, old.subarray(resume)],
      [old.subarray(resume), old.subarray(0, cut)],
      [old],
      [added],
    ];
    return Buffer.concat(old.length > 400_000 ? [added] : this.pick(edits));
  }

  /** Repeats a request until its answer is not 503, as a client would. */
  async send(method: string, path: string, body?: unknown, headers = {}, token = this.model.token) {
    for (let [failures, waits] = [0, 0]; failures < MAX_FAILURES && waits < MAX_WAITS_FOR_MOVE; ) {
      const response = await this.world.request(token, method, path, body, headers);
      if (response.status !== 503) return { ...response, retried: failures + waits > 0 };
      if (response.json().error.details?.reason === "moving") {
        waits++;
        await this.waitForMove();
      } else failures++;
    }
    throw new Error(`${method} ${path} stays unavailable`);
  }

  /** Waits a moment. Now and then that is long enough for the cron, which ends a move whose command was killed. */
  private async waitForMove() {
    await this.world.sleep(100);
    if (this.oneIn(6)) await this.world.cron().catch((error) => assert.equal(error.code, "UNAVAILABLE"));
  }

  /** Every item of a list. `path` must have a query. */
  async list(path: string) {
    const items = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = (await this.send("GET", `${path}&limit=100&cursor=${cursor}`)).json();
      items.push(...page.items);
      cursor = page.nextCursor;
    }
    return items;
  }

  /**
   * Runs a request that needs some checkpoints, and checks its answer against the model. It must not succeed if one was
   * gone before it began, and must not fail if all are still live after it.
   */
  async requestOnCheckpoints(needs: Expected[], request, excuses: Commit["excuses"] = () => false) {
    const ids = needs.map((one) => one.id);
    const before = needs.map(this.stateOf);
    const response = await request();
    if (response.status < 300) assert.ok(!before.includes("gone"), `one of ${ids} is used after it went`);
    else if (!excuses(response.json().error)) {
      assert.match(response.json().error.code, /NOT_FOUND|BASE_GONE/, response.bytes.toString());
      assert.ok(
        needs.some((one) => this.stateOf(one) !== "live"),
        `one of ${ids} is lost: ${response.bytes}`,
      );
    }
    return response;
  }

  /**
   * Runs a request that may move a session's head. `checkAnswer` gets the response and the head before it, which is
   * undefined if another such request overlapped. It returns the new head.
   */
  async requestOnHead(name: string, request, checkAnswer) {
    const session = this.model.session(name);
    const [begun, alone, { head }] = [++session.begun, session.active++ === 0, session];
    session.head = undefined;
    this.model.noteSurplus(name);
    const response = await request();
    session.active--;
    const undisturbed = alone && session.begun === begun;
    const next = checkAnswer(response, undisturbed ? head : undefined);
    if (undisturbed) session.head = next;
    this.model.noteSurplus(name);
  }

  /** Saves or forks, checks the answer, and adds the checkpoint to the model. Returns it, unless the save was refused. */
  async commit({ session, body, changes, needs = [], excuses, forkOf, attached = new Map() }: Commit) {
    const { model, world } = this;
    const name = this.newName("op");
    const ofSession = model.session(session);
    const before = { ...ofSession, now: world.now, policyChanges: model.policyChanges };
    // Whether a deletion or a change of policy overlapped, which may have removed the checkpoint at once.
    const isDisturbed = () =>
      before.deleting > 0 ||
      ofSession.deletions !== before.deletions ||
      !model.policiesUnchangedSince(before.policyChanges);
    const mayBeGone = () =>
      isDisturbed() ||
      before.now + Math.min(...model.livesOf({ session, pinned: false, ttlSeconds: null })) <= world.now ||
      ofSession.policies.some(({ maxCount }) => maxCount && before.active + ofSession.begun - before.begun > maxCount);
    const isExcused = (error, head: Expected | undefined) => {
      if (error.code === "OFFSET_MISMATCH") return needs.length === 0 && !model.partsOf(head)?.has("history");
      if (error.code !== "NOT_FOUND" || !mayBeGone()) return excuses?.(error);
      model.unanswered++;
      return true;
    };
    const liveHead = (id) => [model.checkpoints.get(id)].find((head) => head && this.stateOf(head) === "live");

    const path = forkOf ? `/v1/checkpoints/${forkOf.id}/fork` : "/v1/checkpoints";
    const send = () => this.send("POST", path, { session, name, ...body }, { "idempotency-key": name });
    const undisturbedHead = () =>
      before.active === 0 && ofSession.begun === before.begun + 1 ? before.head : undefined;
    const request = () =>
      this.requestOnCheckpoints(needs, send, (error) => isExcused(error, liveHead(undisturbedHead())));
    let added: Expected | undefined;
    await this.requestOnHead(session, request, (response, head) => {
      // A save whose first answer was lost may have moved the head before it failed.
      if (response.status !== 201) return response.retried || mayBeGone() ? undefined : head;
      const saved = response.json();
      assert.deepEqual([saved.name, saved.session], [name, session]);
      assert.ok(!model.checkpoints.has(saved.id));
      if (body.parent !== undefined) assert.equal(saved.parent, body.parent);
      else if (head === null || liveHead(head)) assert.equal(saved.parent, head, "the parent is not the head");
      // A session that stays empty is removed, and this save may have made it anew, without its policy.
      const mayBeNew = !model.checkpointsOf(session).some((one) => this.stateOf(one) === "live");
      if (mayBeNew && !ofSession.policies.includes(NO_POLICY)) {
        model.fixExpiries(world.now);
        ofSession.policies.push(NO_POLICY);
      }
      const createdAt = Date.parse(saved.createdAt);
      model.add(
        { ...saved, pinned: body.pinned ?? false, ttlSeconds: body.ttlSeconds ?? null },
        {
          from: forkOf?.id ?? saved.parent,
          changes,
          bornAt: [createdAt, createdAt],
          state: mayBeGone() ? "unsure" : "live",
          attachments: new Map(
            [...(forkOf?.attachments.keys() ?? [])].map((name) => [name, undefined]).concat([...attached]),
          ),
          attachedInSave: attached,
        },
      );
      added = model.checkpoints.get(saved.id);
      return body.moveHead === false ? head : saved.id;
    });
    return added;
  }
}
