import { asObject, asString, isObject, valueToText } from "../text/json-values.js";
import type { RunPosition } from "./header.js";
import { isHistoryType } from "./parts.js";
import type { Write } from "./records.js";
import { decodeValue } from "./values.js";

const [INTERRUPT, ERROR, RESUME] = ["__interrupt__", "__error__", "__resume__"];
const UNREADABLE = "(only the graph's own serialiser can read this)";

/** A task that was started from a checkpoint, and that asked a question or threw. */
export interface StoppedTask {
  /** Undefined if the writes do not say which node it was. */
  node?: string;
  /** The values that it passed to `interrupt`. */
  questions: unknown[];
  /** True if it has got past those questions since. */
  isAnswered: boolean;
  error?: string;
}

function nodeOf(path: string, { next, sent }: RunPosition): string | undefined {
  const [kind = "", index] = path.split(", ");
  if (kind === "~__pregel_push" && /^\d+$/.test(index ?? "")) return sent[Number(index)];
  // A task of the functional API has no name of its own here, so it goes by that of its entry point.
  return /~__pregel_pull, ([^,]+)/.exec(path)?.[1] ?? (next.length === 1 ? next[0] : undefined);
}

/** TypeScript stores an error as its name and message, and Python as one text. */
function errorText(error: unknown): string {
  const { name, message } = asObject(error);
  return typeof message === "string" ? [asString(name), message].filter(Boolean).join(": ") : valueToText(error);
}

/**
 * Of a checkpoint's attachments, those that `stoppedTasks` needs. A task's writes are named `INDEX:TASK`, and only an
 * interrupt, an error and their like have a negative index.
 */
export function writesToRead<Attachment extends { name: string; contentType: string }>(
  attachments: Attachment[],
): Attachment[] {
  const writes = attachments.filter(({ name, contentType }) => /^-?\d+:/.test(name) && isHistoryType(contentType));
  const taskOf = ({ name }: Attachment): string => name.slice(name.indexOf(":"));
  const stopped = new Set(writes.filter(({ name }) => name.startsWith("-")).map(taskOf));
  return writes.filter((write) => stopped.has(taskOf(write)));
}

/** Finds the tasks that asked or threw among a checkpoint's pending writes. */
export function stoppedTasks(writes: Write[], position: RunPosition): StoppedTask[] {
  const stopped = writes.filter(({ channel }) => channel === INTERRUPT || channel === ERROR);
  return [...new Set(stopped.map(({ task }) => task))].map((task) => {
    const ofTask = writes.filter((write) => write.task === task);
    const [asked, threw, resumed] = [INTERRUPT, ERROR, RESUME].map((name) =>
      ofTask.find(({ channel }) => channel === name),
    );
    const read = ({ type, bytes }: Write): unknown => decodeValue(type, bytes) ?? UNREADABLE;
    const interrupts = asked ? [read(asked)].flat() : [];
    return {
      node: nodeOf((asked ?? threw)?.path ?? "", position),
      questions: interrupts.map((interrupt) => (isObject(interrupt) ? interrupt.value : interrupt)),
      isAnswered: ofTask.some(({ index }) => index >= 0) || Boolean(threw && resumed),
      error: threw && errorText(read(threw)),
    };
  });
}
