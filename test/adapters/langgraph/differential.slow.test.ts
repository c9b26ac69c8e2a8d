import { Command, MemorySaver } from "@langchain/langgraph";
import { expect, test } from "vitest";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { noise } from "../../harness/data.js";
import { all, useOwners } from "../helpers.js";
import { thread } from "./graphs.js";
import { build, randomStages } from "./random-graphs.js";

/*
 * Runs one random graph on Cairn and on MemorySaver, through random turns, answers, edits, failures, forks, restores,
 * pins and sweeps. Where Cairn forks or restores, MemorySaver goes on from that `checkpoint_id`, or resumes if it is the
 * latest. After each step the two must have the same state, and must have run the same nodes.
 *
 * SEEDS=100-150 runs other seeds.
 */

const { server, connect } = useOwners();
const [FIRST_SEED, LAST_SEED = FIRST_SEED] = (process.env.SEEDS ?? "1-4").split("-").map(Number);
const STEPS = 12;
const DAY = 86_400;

const idOf = ({ config }) => config.configurable.checkpoint_id;
const mainsOf = (saver, config) => all(saver.list({ configurable: { ...config.configurable, checkpoint_ns: "" } }));

/**
 * LangGraph winds back a subgraph that keeps its state only in the run that replays, and only if that has no new input.
 * Any other run finds the abandoned branch's state. Cairn winds it back for good, and so does this.
 */
class Reference extends MemorySaver {
  /** By namespace: the checkpoint that counts as the latest, until the subgraph saves another. */
  woundBack = new Map();
  /** For each edit and copy, the id before which its subgraphs' state is taken. */
  bounds = new Map();
  copies = new Set();
  nextBound = undefined;

  windBack(id) {
    this.nextBound = this.bounds.get(id) ?? id;
    for (const [namespace, byId] of Object.entries(this.storage.t)) {
      const earlier = Object.keys(byId).filter((other) => other < this.nextBound);
      if (namespace !== "" && !namespace.includes(":")) this.woundBack.set(namespace, earlier.sort().at(-1) ?? "0");
    }
  }

  /** A fork does not have what was wound back. */
  dropAbandoned() {
    for (const [namespace, latest] of this.woundBack)
      for (const id of Object.keys(this.storage.t[namespace])) if (id > latest) delete this.storage.t[namespace][id];
  }

  getTuple({ configurable }) {
    const checkpoint_id = configurable.checkpoint_id ?? this.woundBack.get(configurable.checkpoint_ns);
    return super.getTuple({ configurable: { ...configurable, checkpoint_id } });
  }

  async *list(config, options) {
    if (!this.woundBack.has(config.configurable.checkpoint_ns)) return yield* super.list(config, options);
    const latest = await this.getTuple(config);
    if (latest) yield latest;
  }

  put(config, checkpoint, metadata) {
    const { checkpoint_ns = "", checkpoint_id: parent } = config.configurable;
    this.woundBack.delete(checkpoint_ns);
    if (checkpoint_ns === "") {
      const bound = this.nextBound ?? (this.copies.has(parent) ? this.bounds.get(parent) : parent);
      if (["update", "fork"].includes(metadata.source)) this.bounds.set(checkpoint.id, bound);
      if (metadata.source === "fork") this.copies.add(checkpoint.id);
      this.nextBound = undefined;
    }
    return super.put(config, checkpoint, metadata);
  }
}

/** One of the two systems. */
class Side {
  world = { ran: [], failing: false };
  config = thread();

  constructor(stages, saverOf) {
    this.saverOf = saverOf;
    this.builder = build(stages, this.world);
  }

  /** Does one thing to the thread, and describes all that came of it. `from` is a checkpoint to go on from. */
  async act({ kind, text, failing, durability, asNode }, from) {
    const graph = this.builder.compile({ checkpointer: this.saverOf() });
    const config = { configurable: { ...this.config.configurable, checkpoint_id: from }, durability };
    this.world.failing = failing;
    const values = { log: [text], delta: [text] };
    const answers = async () => {
      const asked = (await graph.getState(this.config)).tasks.flatMap((task) => (task.result ? [] : task.interrupts));
      const first = asked.sort((a, b) => a.value.localeCompare(b.value))[0];
      return new Command({ resume: kind === "answer" && asked.length === 1 ? text : { [first.id]: text } });
    };
    const run = {
      input: () => graph.invoke(values, config),
      resume: () => graph.invoke(null, config),
      edit: () => graph.updateState(config, values, asNode),
    }[kind];
    const error = await (run ? run() : graph.invoke(await answers(), config)).then(() => undefined, String);
    const state = await graph.getState(this.config);
    const asked = state.tasks.flatMap((task) => (task.result ? [] : task.interrupts)).map(({ value }) => value);
    return {
      error,
      ran: this.world.ran.splice(0).sort(),
      values: state.values,
      next: state.next.sort(),
      asked: asked.sort(),
    };
  }
}

test.for(Array.from({ length: LAST_SEED - FIRST_SEED + 1 }, (_, index) => FIRST_SEED + index))(
  "a random graph travels in time as it does with MemorySaver: seed %i",
  async (seed) => {
    const dice = noise(seed, 4096).values();
    const pick = (choices) => choices[dice.next().value % choices.length];
    const stages = randomStages(pick);
    const owner = await connect();
    const [saver, reference] = [new CairnSaver(owner), new Reference()];
    const ours = new Side(stages, pick([() => saver, () => new CairnSaver(owner)]));
    const theirs = new Side(stages, () => reference);
    const session = () => ours.config.configurable.thread_id;
    const at = (checkpoint_id) => thread(session(), { checkpoint_id });
    /** The root graph's checkpoints that Cairn's thread has, oldest first, each with its twin in the reference. */
    let pairs = [];
    let last = { asked: [], next: [] };
    const told = [JSON.stringify(stages)];

    async function dropWhatIsGone() {
      await server.sweep();
      const left = new Set((await mainsOf(saver, ours.config)).map(idOf));
      pairs = pairs.filter(({ id }) => left.has(id));
    }

    /** Each returns the pair that the thread goes on from. */
    const travels = {
      async fork(step) {
        const pair = pick([pairs.at(-1), pick(pairs)]);
        ours.config = await saver.fork(at(pair.id), { threadId: `fork ${step}` });
        pairs = [pair];
        return pair;
      },
      async restore() {
        const [detour, pair] = [pick(pairs), pick([pairs.at(-1), pick(pairs), pick(pairs)])];
        for (const { id } of [detour, pair]) await saver.rewind(at(id));
        return pair;
      },
      async expire() {
        const pair = pick([pairs.at(-1), pick(pairs)]);
        await saver.pin(at(pair.id));
        // A thread that waits would keep everything.
        await saver.cairn.sessions.put(session(), { status: "running" });
        await server.advance(31 * DAY);
        await dropWhatIsGone();
        await saver.rewind(at(pair.id));
        return pair;
      },
      async trim() {
        await saver.cairn.sessions.put(session(), { retention: { maxCount: pick([1, 5]) } });
        await dropWhatIsGone();
        await saver.cairn.sessions.put(session(), { retention: null });
        return pairs.at(-1);
      },
    };

    for (let step = 0; step < STEPS; step++) {
      const travel =
        step < 2 ? undefined : pick([undefined, undefined, "fork", "fork", "restore", "restore", "expire", "trim"]);
      const source = ours.config;
      const known = await mainsOf(reference, thread());
      const pair = travel && (await travels[travel](step));
      const hasLeft = pair !== undefined && idOf(pair.twin) !== idOf(known[0]);
      if (hasLeft) reference.windBack(idOf(pair.twin));
      if (travel === "fork") reference.dropAbandoned();
      // After a restore, the newest checkpoint is the copy that the thread goes on from.
      const history =
        (hasLeft || travel === "fork") && (await all(saver.list(source))).slice(travel === "fork" ? 0 : 1);

      const usual = hasLeft || last.next.length > 0 || last.asked.length > 0 ? ["resume"] : ["input"];
      const kinds = last.asked.length > 0 && !hasLeft ? ["answer", "answer by id"] : usual;
      const action = {
        kind: step === 0 ? "input" : pick([...kinds, ...kinds, ...kinds, ...kinds, ...usual, "input", "edit"]),
        text: `t${step}`,
        failing: pick([true, false, false]),
        durability: pick(["async", "async", "exit", "sync"]),
        asNode: pick(stages).name,
      };
      told.push(JSON.stringify({ travel, to: pair?.twin.metadata, hasLeft, ...action }));
      last = await theirs.act(action, hasLeft ? idOf(pair.twin) : undefined);
      expect(await ours.act(action), told.join("\n")).toEqual(last);
      if (history) expect((await all(saver.list(source))).slice(-history.length), told.join("\n")).toEqual(history);

      const added = (await mainsOf(reference, thread())).slice(0, -known.length || undefined);
      const mains = await mainsOf(saver, ours.config);
      // In a fork, the first checkpoint takes the place of the copy that LangGraph makes for a replay.
      if (travel === "fork" && added.length === mains.length) pairs = [];
      pairs.push(...added.map((twin, index) => ({ id: idOf(mains[index]), twin })).reverse());
    }
  },
);
