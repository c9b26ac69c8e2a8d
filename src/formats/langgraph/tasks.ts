import { asObject, asString, isObject, valueToText } from "../text/json-values.js";
import type { RunPosition } from "./header.js";
import { isHistoryType } from "./parts.js";
import type { Write } from "./records.js";
import { decodeValue } from "./values.js";

const [INTERRUPT, ERROR, RESUME] = ["__interrupt__", "__error__", "__resume__"];
const UNREADABLE = "(only the graph's own serialiser can read this)";
/** What a `Command` writes goes under this task, which is no node's. */
const NO_TASK = "00000000-0000-0000-0000-000000000000";

interface Attachment {
  name: string;
  contentType: string;
}

/** What runs from a checkpoint, and what stopped when it did. */
export interface Run extends Pick<RunPosition, "input" | "next" | "sent" | "rootKey"> {
  stopped: StoppedTask[];
}

/** A task that was started from a checkpoint, and that asked a question or threw. */
export interface StoppedTask {
  /** Undefined if the writes do not say which node it was. */
  node?: string;
  /** The values that it passed to `interrupt`, each with the id by which an answer names it. */
  questions: { id?: string; value: unknown }[];
  /** True if it has got past those questions since. */
  isAnswered: boolean;
  /** True if it has ended since, and so will not run again. */
  hasEnded: boolean;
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

/** A task's writes are named `INDEX:TASK`. Only an interrupt, an error and their like have a negative index. */
const isWriteAttachment = ({ name, contentType }: Attachment): boolean =>
  /^-?\d+:/.test(name) && isHistoryType(contentType);
const isResult = ({ name }: Attachment): boolean => !name.startsWith("-");
const taskOf = ({ name }: Attachment): string => name.slice(name.indexOf(":") + 1);

/** Of a checkpoint's attachments, those that `readRun` needs. */
export function writesToRead<Listed extends Attachment>(attachments: Listed[]): Listed[] {
  const writes = attachments.filter(isWriteAttachment);
  const stopped = new Set(writes.filter((write) => !isResult(write)).map(taskOf));
  return writes.filter((write) => stopped.has(taskOf(write)));
}

/** Finds the tasks that asked or threw among a checkpoint's pending writes. */
function stoppedTasks(writes: Write[], position: RunPosition): StoppedTask[] {
  const stopped = writes
    .filter(({ channel }) => channel === INTERRUPT || channel === ERROR)
    .sort((a, b) => a.path.localeCompare(b.path, "en", { numeric: true }));
  return [...new Set(stopped.map(({ task }) => task))].map((task) => {
    const ofTask = writes.filter((write) => write.task === task);
    const [asked, threw, resumed] = [INTERRUPT, ERROR, RESUME].map((name) =>
      ofTask.find(({ channel }) => channel === name),
    );
    const read = ({ type, bytes }: Write): unknown => decodeValue(type, bytes) ?? UNREADABLE;
    const interrupts = asked ? [read(asked)].flat() : [];
    const hasEnded = ofTask.some(({ index }) => index >= 0);
    return {
      node: nodeOf((asked ?? threw)?.path ?? "", position),
      questions: interrupts.map((interrupt) =>
        isObject(interrupt) ? { id: asString(interrupt.id), value: interrupt.value } : { value: interrupt },
      ),
      hasEnded,
      isAnswered: hasEnded || Boolean(threw && resumed),
      error: threw && errorText(read(threw)),
    };
  });
}

/**
 * `writes` are those of `writesToRead`. When some tasks of a step have stopped and all the others have ended, only the
 * stopped ones run next.
 */
export function readRun(position: RunPosition, attachments: Attachment[], writes: Write[]): Run {
  const { input, next, sent, rootKey } = position;
  const stopped = stoppedTasks(writes, position);
  const left = stopped.flatMap(({ node, hasEnded }) => (hasEnded ? [] : (node ?? [])));
  const ended = new Set(attachments.filter(isWriteAttachment).filter(isResult).map(taskOf));
  ended.delete(NO_TASK);
  const isNarrowed = left.length > 0 && left.length + ended.size >= next.length;
  const remaining = isNarrowed ? left : next;
  return { input, next: remaining, sent: sent.filter((node) => remaining.includes(node)), rootKey, stopped };
}
