import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Cairn, type Checkpoint, isCairnError, LIMITS } from "../../client/index.js";
import { useAccount } from "../data/account.js";
import { forkLine } from "../data/run-line.js";
import type { Step } from "../data/step.js";
import { nameNodes } from "../data/thread-steps.js";
import { isHead, type TimelineData } from "../data/timeline.js";
import { navigate } from "../lib/navigation.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { useWrite } from "../lib/use-write.js";
import { CopyLine } from "../ui/copy-line.js";
import { Dialog } from "../ui/dialog.js";
import { InlineError } from "../ui/load-states.js";
import { showToast } from "../ui/toast.js";
import type { CheckpointDialogProps } from "./dialog-props.js";
import { changedOf, type Edits, partsOf, problemOf } from "./edits.js";
import { PartEditor } from "./part-editor.js";

/** Room for the `-from-N-N` that a proposed name ends in. */
const SUFFIX_CHARACTERS = 24;

/** The first of `stem`, `stem-2`, `stem-3` and so on that no session has. Those in `taken` need no request. */
async function freeName(cairn: Cairn, stem: string, taken: Set<string>, signal: AbortSignal): Promise<string> {
  for (let count = 1; ; count++) {
    const name = count === 1 ? stem : `${stem}-${count}`;
    try {
      if (!taken.has(name)) await cairn.sessions.get(name, { signal });
    } catch (error) {
      // A token that is limited to a session is refused a name that it has not used yet.
      if (isCairnError(error, "NOT_FOUND", "FORBIDDEN")) return name;
      throw error;
    }
  }
}

/** Says which of the work that runs next has its input already, so that an edit of the channels does not reach it. */
function unreachedByEdits(checkpoint: Checkpoint, data: TimelineData, step: Step | undefined): string | undefined {
  const { next = [], sent = [] } = step?.run ?? {};
  if (sent.length > 0)
    return `A Send has already given ${nameNodes(sent)} its input, which this change does not reach. To change that, fork the step before.`;
  // Keys sort by time, which sequences need not.
  const isCalling =
    checkpoint.role === "main" &&
    isHead(data, checkpoint) &&
    data.checkpoints.some(({ namespace, key }) => namespace !== "" && `${key}` > `${checkpoint.key}`);
  return isCalling && next.length > 0
    ? "A subgraph is under way with its own state, which this change does not reach. To change that, fork the subgraph's head."
    : undefined;
}

export function ForkDialog({ checkpoint, timeline, steps, onClose }: CheckpointDialogProps): VNode {
  const { cairn, identity } = useAccount();
  const write = useWrite();
  const proposed = useLoad("", (signal) => {
    const prefix =
      identity.token.namePrefix ?? `${checkpoint.session.slice(0, LIMITS.nameCharacters - SUFFIX_CHARACTERS)}-`;
    return freeName(
      cairn,
      `${prefix}from-${checkpoint.sequence}`,
      new Set(timeline.data.forks.map(({ id }) => id)),
      signal,
    );
  });
  const [typed, setTyped] = useState<string>();
  const [edits, setEdits] = useState<Edits>(new Map());
  const name = typed ?? proposed.value ?? "";
  const line = forkLine(checkpoint, name.trim());
  const unreached = changedOf(edits).length > 0 && unreachedByEdits(checkpoint, timeline.data, steps.get(checkpoint));
  const fork = async (): Promise<void> => {
    // A token that is limited to one session may create only sub-sessions, so its fork is made as one.
    const parentSession = identity.token.session === null ? undefined : checkpoint.session;
    const request = { session: name.trim(), parentSession, parts: partsOf(edits) };
    const { session } = await write(request, (options) => cairn.checkpoints.fork(checkpoint.id, request, options));
    showToast(`Forked #${checkpoint.sequence}`);
    navigate({ view: "session", session });
  };
  return (
    <Dialog
      title={`Fork #${checkpoint.sequence}`}
      confirm="Fork"
      wide
      disabled={name === "" || problemOf(edits) !== undefined}
      onConfirm={fork}
      onClose={onClose}
    >
      <p>
        A new session starts from this checkpoint, with any change that you make here. This session does not change.
      </p>
      <label class="field">
        New session
        <input
          required
          maxLength={LIMITS.nameCharacters}
          value={name}
          onInput={(event) => setTyped(event.currentTarget.value)}
        />
      </label>
      {typed === undefined && <InlineError error={proposed.error} />}
      <PartEditor checkpoint={checkpoint} edits={edits} onEdit={setEdits} />
      {unreached && <p class="cut">{printable(unreached)}</p>}
      {line ? (
        <CopyLine text={line} what="line that runs the fork" label="Then run it" />
      ) : (
        <p class="muted">The fork opens with the command that runs it.</p>
      )}
    </Dialog>
  );
}
