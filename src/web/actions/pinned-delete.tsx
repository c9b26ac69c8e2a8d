import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Checkpoint, isCairnError } from "../../client/index.js";
import { printable } from "../lib/printable.js";

type Pin = Pick<Checkpoint, "id" | "session" | "sequence">;

interface PinnedDelete {
  /** Runs a delete, forced only if the person has agreed to that. If pins refuse it, `notice` then lists them. */
  attempt<Result>(remove: (force: boolean) => Promise<Result>): Promise<Result>;
  /** True while there are pins that the person has not agreed to delete. */
  blocked: boolean;
  notice: VNode | false;
}

/** What a delete dialog does about pins. `known` are those that the page knows of when the dialog opens. */
export function usePinnedDelete(known: Pin[]): PinnedDelete {
  const [{ pinned, more }, setPins] = useState({ pinned: known, more: false });
  const [force, setForce] = useState(false);
  return {
    attempt: (remove) =>
      remove(force).catch((error: unknown) => {
        if (isCairnError(error, "PINNED")) setPins(error.details as { pinned: Pin[]; more: boolean });
        throw error;
      }),
    blocked: pinned.length > 0 && !force,
    notice: pinned.length > 0 && (
      <>
        <p>
          Pinned: {pinned.map(({ sequence, session }) => `#${sequence} of ${printable(session)}`).join(", ")}
          {more && " and others"}.
        </p>
        <label class="check">
          <input type="checkbox" checked={force} onChange={(event) => setForce(event.currentTarget.checked)} /> Delete
          pinned checkpoints too
        </label>
      </>
    ),
  };
}
