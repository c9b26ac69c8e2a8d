import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Checkpoint, ForkRequest, Part } from "../../client/index.js";
import { HEADER, HISTORY_TYPE, isLangGraphCheckpoint } from "../../formats/langgraph/parts.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { isJsonLinesType } from "../../formats/text/content-type.js";
import { parseExact, stringifyExact } from "../../formats/text/exact-numbers.js";
import { tryParseJson } from "../../formats/text/json-values.js";
import { useAccount } from "../data/account.js";
import { isJsonPart, nonWorkspaceParts } from "../data/contents.js";
import { conversationParts, hasConversation } from "../data/conversation-parts.js";
import { decodeText, UTF8 } from "../data/text.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { Loaded } from "../ui/load-states.js";
import { TextChanges } from "../ui/text-changes.js";

const MAX_EDITED_BYTES = 1_000_000;

/** A part as a person edits it. JSON is indented for that. */
interface Edit {
  name: string;
  part: Part;
  original: string;
  text: string;
}

/** The edits of a checkpoint's parts, by the parts' names. */
export type Edits = ReadonlyMap<string, Edit>;

/** Why a part cannot be edited here, if it cannot. */
function whyNotEditable(checkpoint: Checkpoint, part: Part): string | undefined {
  if (isLangGraphCheckpoint(checkpoint) && part.contentType === HISTORY_TYPE)
    return "A delta channel is stored as its writes. Fork first, and then change it with LangGraph's updateState.";
  if (part.size > MAX_EDITED_BYTES)
    return `It is over ${formatBytes(MAX_EDITED_BYTES)}. Change it with the SDK or the CLI.`;
  return undefined;
}

function changedOf(edits: Edits): Edit[] {
  return [...edits.values()].filter(({ original, text }) => text !== original);
}

/** What is wrong with the edits, if anything is. */
export function problemOf(edits: Edits): string | undefined {
  for (const { name, part, text } of changedOf(edits)) {
    if (isJsonPart(part) && tryParseJson(text) === undefined) return `${name} is not valid JSON.`;
    const broken = text.split("\n").findIndex((line) => line.trim() !== "" && tryParseJson(line) === undefined);
    if (isJsonLinesType(part.contentType) && broken >= 0) return `Line ${broken + 1} of ${name} is not valid JSON.`;
  }
  return undefined;
}

/** The fields of a fork's request that make the edits. */
export function requestOf(edits: Edits): Pick<ForkRequest, "parts"> {
  const parts = changedOf(edits).map(({ name, part, text }) => [
    name,
    { text: isJsonPart(part) ? stringifyExact(parseExact(text), 0) : text, contentType: part.contentType },
  ]);
  return { parts: Object.fromEntries(parts) };
}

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
  const [chosen, setChosen] = useState(parts[0]?.[0]);
  const [name, part] = parts.find(([other]) => other === chosen) ?? [];
  const load = useLoad(`${name}`, async (signal): Promise<Edit | string> => {
    if (name === undefined || !part) return "";
    const refusal = whyNotEditable(checkpoint, part);
    if (refusal) return refusal;
    const decoded = decodeText(await cairn.checkpoints.readPart(checkpoint.id, name, { signal }));
    // A text box would change another encoding, and every carriage return.
    const value = decoded && isJsonPart(part) ? tryParseJson(decoded.text) : undefined;
    const original = value === undefined ? decoded?.text : stringifyExact(value, 2);
    if (original === undefined || decoded?.encoding !== UTF8 || original.includes("\r"))
      return "Only UTF-8 text with plain line feeds can be changed here. Change it with the SDK or the CLI.";
    return { name, part, original, text: original };
  });
  if (name === undefined) return null;
  const problem = problemOf(edits);
  return (
    <>
      <label class="field">
        Part to change
        <select value={name} onChange={(event) => setChosen(event.currentTarget.value)}>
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
            <textarea
              aria-label={`Value of ${name}`}
              spellcheck={false}
              value={(edits.get(name) ?? edit).text}
              onInput={(event) => onEdit(new Map(edits).set(name, { ...edit, text: event.currentTarget.value }))}
            />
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
