import type { RunnableConfig } from "@langchain/core/runnables";
import type { Checkpoint, CheckpointMetadata, PendingWrite } from "@langchain/langgraph-checkpoint";
import { CairnError, LIMITS, type SaveRequest } from "../../client/index.js";
import type { Place } from "./names.js";
import { statusOfCheckpoint, statusOfWrites } from "./status.js";
import { WorkUnderWay } from "./under-way.js";

export interface InboxOptions {
  /** Keys of a run's `configurable` or `metadata`, such as `user_id`, that become labels of its thread. */
  labels?: readonly string[];
  /**
   * The nodes in the graph's `interruptBefore`. A thread that is about to run one is saved as `waiting`. Without this, a
   * run with the durability `sync` is marked only just after it has returned.
   */
  waitsBefore?: readonly string[];
}

/** Keeps a thread findable, by its status and its labels, and refuses an answer to a thread that is gone. */
export class Inbox {
  private readonly labelKeys: readonly string[];
  private readonly waitsBefore: readonly string[];
  /** The runs that found no checkpoint to start from and have saved none, by their `config.metadata`: see `Runs`. */
  private readonly emptyRuns = new WeakMap<object, { place: Place; answered: boolean }>();
  /** The answers that are on their way to the server. */
  private readonly answers = new WorkUnderWay();

  constructor({ labels = [], waitsBefore = [] }: InboxOptions) {
    for (const [option, names] of Object.entries({ labels, waitsBefore })) {
      if (Array.isArray(names) && names.every((name) => typeof name === "string" && name !== "")) continue;
      throw new TypeError(`${option} must be an array of names, not ${JSON.stringify(names)}`);
    }
    if (labels.length > LIMITS.labels) throw new TypeError(`labels has more than the limit of ${LIMITS.labels} keys`);
    this.labelKeys = labels;
    this.waitsBefore = waitsBefore;
  }

  /** Notes whether a run has a checkpoint, after it has read or saved. */
  noteCheckpoint({ metadata }: RunnableConfig, place: Place, exists: boolean): void {
    if (!metadata || place.namespace !== "") return;
    if (exists) this.emptyRuns.delete(metadata);
    else this.emptyRuns.set(metadata, { place, answered: false });
  }

  /** What the save of a checkpoint says about its thread. */
  sessionFields(
    config: RunnableConfig,
    place: Place,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata | undefined,
  ): Pick<SaveRequest, "status" | "labels"> {
    if (place.namespace !== "") return {};
    const run = config.metadata && this.emptyRuns.get(config.metadata);
    if (run?.answered) throw nothingToResume(place);
    return { status: statusOfCheckpoint(checkpoint, metadata, this.waitsBefore), labels: this.labelsOf(config) };
  }

  /** Throws if these writes answer a thread that has no checkpoint. Only an error that is thrown at once stops a `goto`. */
  refuseAnswerToNothing(config: RunnableConfig, task: string, writes: PendingWrite[]): void {
    const run = config.metadata && this.emptyRuns.get(config.metadata);
    if (!run || config.configurable?.checkpoint_ns || statusOf(task, writes) !== "running") return;
    run.answered = true;
    throw nothingToResume(run.place);
  }

  /**
   * Stores a task's writes by calling `save`. The server takes the last status that it is given, so a question or an
   * error that follows an answer must not overtake it.
   */
  async saveInOrder<Result>(
    place: Place,
    { task, writes }: { task: string; writes: PendingWrite[] },
    save: () => Promise<Result>,
  ): Promise<Result> {
    const status = place.namespace === "" ? statusOf(task, writes) : undefined;
    if (status === undefined) return save();
    const earlier = this.answers.ended(place.session);
    if (status !== "running") return earlier ? earlier.then(save) : save();

    const saving = save();
    this.answers.add(place.session, saving);
    return saving;
  }

  private labelsOf({ configurable, metadata }: RunnableConfig): SaveRequest["labels"] {
    const labels = this.labelKeys.flatMap((key) => {
      const value: unknown = configurable?.[key] ?? metadata?.[key] ?? "";
      if (typeof value === "object" || typeof value === "function") {
        throw new TypeError(`${key} is a label, so it must be a string or a number, but it is of type ${typeof value}`);
      }
      return value === "" ? [] : [[key, String(value)]];
    });
    return labels.length > 0 ? Object.fromEntries(labels) : undefined;
  }
}

function statusOf(task: string, writes: PendingWrite[]): ReturnType<typeof statusOfWrites> {
  return statusOfWrites(writes.map(([channel]) => ({ task, channel })));
}

/** LangGraph itself would return an empty state, as if the answer had been acted on. */
function nothingToResume({ session }: Place): CairnError {
  const message = `The thread ${JSON.stringify(session)} has nothing to resume: its checkpoint has expired, was deleted or never existed`;
  return new CairnError("NOT_FOUND", message, {
    status: 404,
    hint: "The answer was not acted on. Check the thread_id, or start the thread again with an input.",
    details: { reason: "resume" },
  });
}
