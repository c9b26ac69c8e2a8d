import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Checkpoint } from "../../client/index.js";
import { HEADER, isHistoryType, isLangGraphCheckpoint } from "../../formats/langgraph/parts.js";
import { useAccount } from "../data/account.js";
import { isJsonPart, nonWorkspaceParts } from "../data/contents.js";
import { conversationParts, hasConversation } from "../data/conversation-parts.js";
import { UTF8 } from "../data/text.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { Loaded } from "../ui/load-states.js";
import { TextChanges } from "../ui/text-changes.js";
import { changedOf, type Edit, type Edits, problemOf, startEdit, withText } from "./edits.js";

function EditPreview({ name, original, text }: Edit): VNode {
  const sides = useMemo(
    () => [original, text].map((side) => ({ text: `${side}\n`, encoding: UTF8 })),
    [original, text],
  );
  return (
    <section aria-label={`Changes to ${name}`}>
      <h3>Changes to {printable(name)}</h3>
      <TextChanges before={sides[0]} after={sides[1]} />
    </section>
  );
}

interface PartEditorProps {
  checkpoint: Checkpoint;
  edits: Edits;
  onEdit(edits: Edits): void;
}

/** Lets a person change a checkpoint's parts, one at a time, and shows all that they have changed. */
export function PartEditor({ checkpoint, edits, onEdit }: PartEditorProps): VNode | null {
  const { cairn } = useAccount();
  // State comes before the conversation, since it is what people change most.
  const [conversation] = hasConversation(checkpoint) ? conversationParts(checkpoint) : [];
  const parts = nonWorkspaceParts(checkpoint)
    .filter(([name]) => name !== HEADER)
    .sort(
      ([a, ofA], [b, ofB]) =>
        Number(a === conversation) - Number(b === conversation) || Number(isJsonPart(ofB)) - Number(isJsonPart(ofA)),
    );
  const [name, setName] = useState(parts[0]?.[0]);
  const load = useLoad(`${name}`, async (signal) =>
    name === undefined ? "" : startEdit(cairn, checkpoint, name, signal),
  );
  if (name === undefined) return null;
  const problem = problemOf(edits);
  return (
    <>
      <label class="field">
        Part to change
        <select value={name} onChange={(event) => setName(event.currentTarget.value)}>
          {parts.map(([choice]) => (
            <option key={choice} value={choice}>
              {printable(choice)}
            </option>
          ))}
        </select>
      </label>
      <Loaded load={load} what="the part">
        {(edit) =>
          typeof edit === "string" ? (
            <p class="muted">{edit}</p>
          ) : (
            <>
              {isLangGraphCheckpoint(checkpoint) && isHistoryType(edit.contentType) && (
                <p class="muted">
                  A delta channel. These are its writes, from which the fork's reducer makes the value.
                </p>
              )}
              <textarea
                aria-label={`Value of ${name}`}
                spellcheck={false}
                value={(edits.get(name) ?? edit).text}
                onInput={(event) => onEdit(new Map(edits).set(name, withText(edit, event.currentTarget.value)))}
              />
            </>
          )
        }
      </Loaded>
      <p class={problem ? "error" : "muted"} role="status">
        {problem
          ? printable(problem)
          : changedOf(edits).length === 0 && "Nothing is changed, so the fork starts as an exact copy."}
      </p>
      {changedOf(edits).map((edit) => (
        <EditPreview key={edit.name} {...edit} />
      ))}
    </>
  );
}
