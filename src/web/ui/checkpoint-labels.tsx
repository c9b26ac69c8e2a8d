import type { VNode } from "preact";
import type { Checkpoint } from "../../client/index.js";
import { isLangGraphCheckpoint } from "../../formats/langgraph/parts.js";
import type { StoppedTask } from "../../formats/langgraph/tasks.js";
import { oneLine } from "../../formats/text/one-line.js";
import { errorCount } from "../data/reported-errors.js";
import type { Step } from "../data/step.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { Icon } from "./icon.js";

/** A longer name would push the rest of its badge out of a narrow row. */
const MAX_BADGE_NODE_CHARACTERS = 12;

export function titleOf({ name, step }: Pick<Checkpoint, "name" | "step">, read?: Step): string {
  return printable(oneLine(name ?? read?.title ?? "")) || (step === null ? "Checkpoint" : `Step ${step}`);
}

/** LangGraph names a subgraph's namespace `NODE:TASK|NODE:TASK`. The tasks' ids mean nothing to a reader. */
function shortNamespace({ namespace = "", parts = {} }: Partial<Checkpoint>): string {
  return isLangGraphCheckpoint({ parts }) ? namespace.replace(/:[^|]*/g, "").replaceAll("|", " › ") : namespace;
}

/** A row has the name of the node that ran before it, so a badge must name the node that stopped after it. */
function whoOf(tasks: StoppedTask[]): string {
  const node = tasks.length === 1 ? tasks[0]?.node : undefined;
  return node !== undefined && node.length <= MAX_BADGE_NODE_CHARACTERS ? printable(node) : "next";
}

interface CheckpointBadgesProps {
  checkpoint: Pick<Checkpoint, "tags"> & Partial<Checkpoint>;
  isHead?: boolean;
  isWaiting?: boolean;
  step?: Step;
}

/** The badges beside a checkpoint's title: what stopped there, its errors, whether it is a head, its pin and its tags. */
export function CheckpointBadges({ checkpoint, isHead, isWaiting, step }: CheckpointBadgesProps): VNode {
  const { metadata = {}, pinned, tags, namespace } = checkpoint;
  const stopped = step?.run?.stopped ?? [];
  const asked = stopped.filter(({ questions }) => questions.length > 0);
  const threw = stopped.filter(({ error }) => error !== undefined);
  const errors = Math.max(errorCount(metadata), step?.failed ?? 0);
  return (
    <>
      {isHead && <span class={namespace ? "badge head inner" : "badge head"}>head</span>}
      {isWaiting && <span class="badge warn">waiting</span>}
      {!isWaiting && asked.length > 0 && <span class="badge">{whoOf(asked)} asked</span>}
      {threw.length > 0 && <span class="badge bad">{whoOf(threw)} threw</span>}
      {errors > 0 && <span class="badge bad">{formatCount(errors, "error")}</span>}
      {step?.unread && (
        <span class="badge" title={step.unread}>
          not read
        </span>
      )}
      {pinned && (
        <span class="pinned" title="Pinned">
          <Icon name="pin" />
          <span class="visually-hidden">pinned</span>
        </span>
      )}
      {namespace && (
        <span class="badge tag" title={printable(namespace)}>
          {printable(oneLine(shortNamespace(checkpoint), 24))}
        </span>
      )}
      {tags.map((tag) => (
        <span key={tag} class="badge tag">
          {printable(oneLine(tag, 40))}
        </span>
      ))}
    </>
  );
}
