import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Entry } from "../../formats/transcripts/entries.js";
import { type Scan, searchedText } from "../../formats/transcripts/scan.js";
import type { Conversation } from "../data/conversation.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { InlineError } from "../ui/load-states.js";
import { type Ancestry, FirstCheckpoint } from "./first-checkpoint.js";
import { Stepper } from "./stepper.js";
import { useScan } from "./use-scan.js";

const CONTEXT_CHARACTERS = 60;

/** Matches a text literally, in any case. */
function patternOf(text: string): RegExp {
  return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
}

export function SearchBox({ text = "", onSearch }: { text?: string; onSearch(text: string): void }): VNode {
  const [typed, setTyped] = useState(text);
  useEffect(() => setTyped(text), [text]);
  const submit = (event: Event): void => {
    event.preventDefault();
    onSearch(typed.trim());
  };
  return (
    <form class="end" onSubmit={submit}>
      <input
        type="search"
        aria-label="Search the conversation"
        placeholder="Search"
        maxLength={512}
        value={typed}
        onInput={({ currentTarget: { value } }) => {
          setTyped(value);
          if (value === "") onSearch("");
        }}
      />
    </form>
  );
}

/** A match with the words around it. The entry itself may show only its start. */
function MatchInContext({ text, pattern }: { text: string; pattern: RegExp }): VNode | null {
  const match = pattern.exec(text);
  if (!match) return null;
  const [start, end] = [match.index, match.index + match[0].length];
  return (
    <p class="match">
      {start > CONTEXT_CHARACTERS && "…"}
      {printable(text.slice(Math.max(0, start - CONTEXT_CHARACTERS), start))}
      <mark>{printable(match[0])}</mark>
      {printable(text.slice(end, end + CONTEXT_CHARACTERS))}
      {end + CONTEXT_CHARACTERS < text.length && "…"}
    </p>
  );
}

interface SearchResultsProps {
  conversation: Conversation;
  text: string;
  /** The entry that the person is at. */
  current?: Entry;
  /** Undefined for a share, which has no other checkpoints. */
  ancestry?: Ancestry;
  onGo(scan: Scan, index: number): void;
}

/** Searches the whole conversation, loaded or not, and goes to the last match. */
export function SearchResults({ conversation, text, current, ancestry, onGo }: SearchResultsProps): VNode {
  const pattern = patternOf(text);
  const load = useScan(conversation, { name: `text ${text}`, matches: (item) => pattern.test(searchedText(item)) });
  const scan = load.value;
  useEffect(() => {
    if (scan?.found.length) onGo(scan, scan.found.length - 1);
  }, [scan]);
  const place = scan?.found.find(({ key }) => key === current?.key);
  return (
    <div class="toolbar results">
      <InlineError error={load.error} />
      <span role="status">
        {scan && formatCount(scan.found.length, "entry matches", "entries match")}
        {!scan && load.error === undefined && `Searching: ${Math.floor(100 * load.progress)}%`}
      </span>
      {scan && <Stepper scan={scan} current={current?.key} noun="match" onStep={(index) => onGo(scan, index)} />}
      {place && ancestry && <FirstCheckpoint conversation={conversation} place={place} ancestry={ancestry} />}
      {place && current && <MatchInContext text={searchedText(current.item)} pattern={pattern} />}
    </div>
  );
}
