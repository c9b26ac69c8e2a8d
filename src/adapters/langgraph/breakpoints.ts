import type { RunnableConfig } from "@langchain/core/runnables";
import {
  type Checkpoint,
  type CheckpointMetadata,
  type PendingWrite,
  RESUME,
  uuid6,
} from "@langchain/langgraph-checkpoint";
import { utf8Bytes } from "../../client/base/bytes.js";
import { durabilityOf } from "./durability.js";
import type { Address, Place } from "./names.js";
import type { Outbox } from "./outbox.js";
import { rootKeyOf } from "./roles.js";
import { nextNodes } from "./status.js";
import { realSetTimeout, WorkUnderWay } from "./under-way.js";

/** The attachment of a root checkpoint at which, or in one of whose subgraphs, a run has stopped at a breakpoint. */
export const BREAKPOINT = "breakpoint";

/** The step that LangGraph gives a graph with no checkpoint. */
const NO_STEP = -2;

type RunConfig = RunnableConfig & { control?: object };

/** One run of a root graph or of a subgraph. */
interface GraphRun extends Place {
  config: RunnableConfig;
  /** The root graph's run, unless this is it. */
  root?: GraphRun;
  /** After a checkpoint with a greater step, the recursion limit stops the run. */
  lastStep: number;
  /** Undefined until its first step starts. Then true from the start of each step until it hands over writes. */
  isStepping?: boolean;
  /** It has gone on from every checkpoint whose id is not greater than this. */
  reached: string;
  /** Settles when all the writes that it has handed over are stored. */
  writes: Promise<unknown>;
  /** Set in a root graph's run once it or a subgraph has stopped. Sends the mark. */
  mark?: () => Promise<void>;
}

/** Is told what a run does, in its root graph or in a subgraph. `root` is the config of the root graph's run. */
interface RunListener {
  stepping(root: RunnableConfig): void;
  stopped(root: RunnableConfig): Promise<void>;
}

/**
 * Marks a thread as waiting when its run stops at `interruptBefore` or `interruptAfter`.
 *
 * LangGraph writes nothing for such a stop. But once a step has passed its breakpoints, and only then, LangGraph asks the
 * run's `control` whether it should drain. So a checkpoint with nodes to run, after which it has not asked, is a stop.
 * LangGraph does not promise this. So a run that has never asked is never marked, and its thread stays `running`.
 */
export class Breakpoints {
  private readonly outbox: Outbox;
  private readonly listener: RunListener;
  /** By the `control` that `watch` gave them. */
  private readonly runs = new WeakMap<object, GraphRun>();
  /** The marks that no run waits for. */
  private readonly lateMarks = new WorkUnderWay();

  constructor(outbox: Outbox, listener: RunListener) {
    this.outbox = outbox;
    this.listener = listener;
  }

  /** Gives a run that is reading its first checkpoint a `control` that notes each question, and otherwise acts the same. */
  watch(config: RunConfig, place: Place, metadata: CheckpointMetadata | undefined): void {
    const { control, recursionLimit } = config;
    if (!control || recursionLimit === undefined || this.runOf(config, place)) return;
    const caller = this.runs.get(control);
    if (place.namespace !== "" && caller?.session !== place.session) return;
    const run: GraphRun = {
      ...place,
      config,
      root: place.namespace === "" ? undefined : (caller?.root ?? caller),
      lastStep: (metadata?.step ?? NO_STEP) + 1 + recursionLimit,
      reached: "",
      writes: Promise.resolve(),
    };
    const handsOverSteps = durabilityOf(config) !== "exit";
    config.control = onDrainQuestion(control, () => {
      run.isStepping = handsOverSteps;
      // No writes will show which checkpoint this step starts from. But ids sort by time.
      if (!handsOverSteps) run.reached = uuid6(0);
      this.listener.stepping((run.root ?? run).config);
    });
    this.runs.set(config.control, run);
  }

  /** Notes writes that are being stored, and returns what the run must wait for. */
  writing({ control, configurable }: RunConfig, writes: PendingWrite[], stored: Promise<void>): Promise<void> {
    const run = control && this.runs.get(control);
    if (!run) return stored;
    run.isStepping &&= false;
    if (configurable?.checkpoint_id > run.reached) run.reached = configurable?.checkpoint_id;
    run.writes = Promise.allSettled([run.writes, stored]).then(() => undefined);
    // With the durability "exit", the answer that let a subgraph reach its breakpoint comes last, and ends the wait.
    return run.mark && writes.some(([channel]) => channel === RESUME) ? stored.then(run.mark) : stored;
  }

  /** Follows the save of a checkpoint, and marks the thread if the run has stopped there. */
  async saved(
    config: RunConfig,
    address: Address,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
  ): Promise<void> {
    const run = this.runOf(config, address);
    const key = address.namespace === "" ? address.key : rootKeyOf(config);
    if (!run || key === undefined || metadata.step > run.lastStep || nextNodes(checkpoint).length === 0) return;
    const markIfStopped = async (): Promise<void> => {
      const hasStopped = run.isStepping === false && run.reached < checkpoint.id;
      if (!hasStopped) return;
      const root = run.root ?? run;
      // The server takes the last status that it is given, so the mark must not overtake an answer.
      await root.writes;
      root.mark = () => this.mark(root.session, key);
      await root.mark();
      await this.listener.stopped(root.config);
    };
    if (durabilityOf(config) !== "sync") return markIfStopped();
    // This run goes on only when the save has returned and its writes are stored. So it can neither wait for the mark nor
    // be told that the mark has failed.
    const mark = run.writes.then(() => new Promise((resolve) => realSetTimeout(resolve, 0))).then(markIfStopped);
    this.lateMarks.add(run.session, mark);
  }

  /** Resolves once the marks of the thread's earlier runs have been made, so that what comes next does not race them. */
  async marked(session: string): Promise<void> {
    await this.lateMarks.ended(session);
  }

  private mark(session: string, key: string): Promise<void> {
    return this.outbox.send({ session, namespace: "", key }, [
      { key, name: BREAKPOINT, bytes: utf8Bytes("true"), contentType: "application/json", status: "waiting" },
    ]);
  }

  private runOf({ control }: RunConfig, { session, namespace }: Place): GraphRun | undefined {
    const run = control && this.runs.get(control);
    return run?.session === session && run.namespace === namespace ? run : undefined;
  }
}

/** Stands in for `control`, and calls `listener` whenever it is asked whether the run should drain. */
function onDrainQuestion(control: object, listener: () => void): object {
  return new Proxy(control, {
    get(target, name) {
      if (name === "drainRequested") listener();
      const value: unknown = Reflect.get(target, name);
      // The methods use private fields, which a proxy does not have.
      return typeof value === "function" ? value.bind(target) : value;
    },
  });
}
