import type { VNode } from "preact";
import type { StoppedTask } from "../../formats/langgraph/tasks.js";
import { isUnanswered, type Step } from "../data/step.js";
import { nameNodes } from "../data/thread-steps.js";
import { printable } from "../lib/printable.js";
import { JsonTree } from "../ui/json-tree.js";
import { TruncatedList } from "../ui/truncated-list.js";
import { Code } from "../ui/truncated-text.js";

function Stopped({ task, isWaiting }: { task: StoppedTask; isWaiting: boolean }): VNode {
  const node = <strong>{printable(task.node ?? "A node")}</strong>;
  return (
    <>
      {task.questions.map(({ value: question }, index) => (
        <div key={index} class={isWaiting ? "stopped waiting" : "stopped"}>
          <p>
            {node} {isWaiting ? "is waiting for an answer to:" : "asked, and is no longer waiting:"}
          </p>
          {typeof question === "string" ? <Code text={question} lines={6} /> : <JsonTree value={question ?? null} />}
        </div>
      ))}
      {task.error !== undefined && (
        <div class="stopped threw">
          <p>{node} threw:</p>
          <Code text={task.error} lines={6} />
        </div>
      )}
    </>
  );
}

/** What a LangGraph thread did on reaching a checkpoint, what runs from there, and any question or error that it met. */
export function RunStatus({ step, isWaiting }: { step: Step; isWaiting: boolean }): VNode {
  const { run, changes = [], unread } = step;
  return (
    <>
      {unread && <p class="cut">This step was not read. {unread}</p>}
      {run && (
        <p class="facts run">
          {changes.length > 0 && <span>This step: {printable(changes.join(", "))}</span>}
          <span>
            Next: <strong>{printable(nameNodes(run.next)) || "nothing"}</strong>
          </span>
        </p>
      )}
      {run && (run.stopped.length > 0 || run.input !== undefined) && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a box must take the focus for the arrow keys to scroll it
        <section class="stops" aria-label="What happened here" tabIndex={0}>
          {run.input !== undefined && (
            <div class="stopped">
              <p>The run was started with:</p>
              <JsonTree value={run.input} />
            </div>
          )}
          <TruncatedList of={run.stopped} step={5}>
            {(task, index) => <Stopped key={index} task={task} isWaiting={isWaiting && isUnanswered(task)} />}
          </TruncatedList>
        </section>
      )}
    </>
  );
}
