import type { Cairn, Checkpoint } from "../../client/index.js";
import { isTransient } from "../../client/transport/retry.js";
import { isLangGraphCheckpoint } from "../../formats/langgraph/parts.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { readRecordsAfter } from "../../formats/transcripts/compare.js";
import { entriesOfRecord, hasFailed } from "../../formats/transcripts/entries.js";
import { describeError } from "../lib/describe-error.js";
import { type CheckpointContents, contentsOf } from "./contents.js";
import { changeSinceParent, openConversation } from "./conversation.js";
import { conversationParts, hasConversation } from "./conversation-parts.js";
import type { Step } from "./step.js";
import { ThreadSteps } from "./thread-steps.js";
import { isAllLoaded, isForkedIn, isHead, type Timeline } from "./timeline.js";

/** The most that is downloaded to find the failures of one step. */
const MAX_STEP_BYTES = 2_000_000;
const TOO_LARGE = `Finding its failures would take over ${formatBytes(MAX_STEP_BYTES)}. Open it to count them.`;
/** How many steps are read between two updates of the view. A thread's come together, the others one by one. */
const [THREAD_STEPS_AT_ONCE, STEPS_AT_ONCE] = [30, 3];

/** Counts the failures among the entries that a checkpoint added to its conversation. */
async function readConversationStep(
  cairn: Cairn,
  checkpoint: Checkpoint,
  parent: Checkpoint | undefined,
  signal: AbortSignal,
): Promise<Step> {
  const [part] = conversationParts(checkpoint);
  if (!part || !hasConversation(checkpoint) || (checkpoint.parent !== null && !parent)) return {};
  let bytesLeft = MAX_STEP_BYTES;
  const withinLimit = (contents: CheckpointContents): CheckpointContents => ({
    ...contents,
    read(name, options) {
      bytesLeft -= options.length ?? contents.parts[name]?.size ?? 0;
      return bytesLeft < 0 ? Promise.reject(new Error(TOO_LARGE)) : contents.read(name, options);
    },
  });
  const conversation = await openConversation(withinLimit(contentsOf(cairn, checkpoint)), part, signal);
  if (!conversation) return {};
  const change = await changeSinceParent(
    parent ? withinLimit(contentsOf(cairn, parent)) : "none",
    conversation,
    signal,
  );
  if (typeof change === "string") return { unread: change };
  const added = (await readRecordsAfter(conversation.transcript, change.shared)).filter(change.isNew);
  return { failed: added.flatMap((record) => entriesOfRecord(record, true)).filter(hasFailed).length };
}

/**
 * The steps of a timeline's checkpoints. A step takes requests to read, so only those that are in view are read, and
 * each is kept.
 */
export class Steps {
  onChange?: () => void;
  private readonly cairn: Cairn;
  private readonly timeline: Timeline;
  private readonly signal: AbortSignal;
  private readonly thread: ThreadSteps;
  /** A step that may yet change has `until`, the count of refreshes when it was read. It is read again after the next. */
  private readonly known = new Map<string, { step: Step; until?: number }>();
  private readonly inView = { pane: [] as Checkpoint[], tree: [] as Checkpoint[] };
  private isReading = false;

  constructor(cairn: Cairn, timeline: Timeline, signal: AbortSignal) {
    this.cairn = cairn;
    this.timeline = timeline;
    this.signal = signal;
    this.thread = new ThreadSteps(cairn, signal);
  }

  get({ id }: Checkpoint): Step | undefined {
    return this.known.get(id)?.step;
  }

  /** Says which checkpoints a view shows now, and starts to read the steps that are missing or out of date. */
  async show(view: "pane" | "tree", checkpoints: Checkpoint[]): Promise<void> {
    this.inView[view] = checkpoints;
    if (this.isReading) return;
    this.isReading = true;
    for (let batch = this.nextBatch(); batch.length > 0 && !this.signal.aborted; batch = this.nextBatch()) {
      await this.read(batch);
      this.onChange?.();
    }
    this.isReading = false;
  }

  private nextBatch(): Checkpoint[] {
    const { refreshes } = this.timeline.data;
    const due = [...new Set([...this.inView.pane, ...this.inView.tree])].filter(({ id }) => {
      const known = this.known.get(id);
      return !known || (known.until ?? refreshes) < refreshes;
    });
    const ofThread = due.filter(isLangGraphCheckpoint);
    return ofThread.length > 0 ? ofThread.slice(0, THREAD_STEPS_AT_ONCE) : due.slice(0, STEPS_AT_ONCE);
  }

  private async read(batch: Checkpoint[]): Promise<void> {
    const { data } = this.timeline;
    const ofThread = batch.some(isLangGraphCheckpoint) ? this.thread.read(batch, data.checkpoints) : undefined;
    const readOne = async (checkpoint: Checkpoint): Promise<void> => {
      const parent = data.checkpoints.find(({ id }) => id === checkpoint.parent);
      let mayChange = !parent && checkpoint.parent !== null && !isAllLoaded(data);
      let step: Step;
      try {
        const read = (await ofThread)?.get(checkpoint.id);
        if (isForkedIn(data, checkpoint)) step = { run: read?.run, unread: read?.unread, title: "Forked" };
        else step = read ?? (await readConversationStep(this.cairn, checkpoint, parent, this.signal));
        // A question or an error is attached to a checkpoint after it was saved, for as long as the thread stands there.
        mayChange ||= Boolean(step.run?.next.length) && (data.refreshes === 0 || isHead(data, checkpoint));
      } catch (error) {
        step = { unread: describeError(error) };
        mayChange = isTransient(error);
      }
      this.known.set(checkpoint.id, { step, until: mayChange ? data.refreshes : undefined });
    };
    await Promise.all(batch.map(readOne));
  }
}
