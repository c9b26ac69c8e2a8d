import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Checkpoint, type DeleteOptions, isCairnError } from "../../client/index.js";
import { printable } from "../lib/printable.js";
import { type Load, useLoad } from "../lib/use-load.js";
import { useWrite } from "../lib/use-write.js";

type Pin = Pick<Checkpoint, "id" | "session" | "sequence">;

interface PinnedDelete<Result> {
  /** What the delete would do. */
  preview: Load<Result>;
  /** Runs the delete, forced only if the person has agreed to that. If pins refuse it, `notice` then lists them. */
  run(): Promise<Result>;
  /** True until the preview is there, and while there are pins that the person has not agreed to delete. */
  blocked: boolean;
  notice: VNode | false;
}

/** What a delete dialog does about pins. It starts with a dry run, since the page may not know of the latest. */
export function usePinnedDelete<Result>(remove: (options: DeleteOptions) => Promise<Result>): PinnedDelete<Result> {
  const [{ pinned, more }, setPins] = useState({ pinned: [] as Pin[], more: false });
  const [force, setForce] = useState(false);
  const write = useWrite();
  const notePins = (error: unknown): boolean => {
    if (isCairnError(error, "PINNED")) setPins(error.details as { pinned: Pin[]; more: boolean });
    return isCairnError(error, "PINNED");
  };
  const preview = useLoad("", (signal) =>
    remove({ dryRun: true, signal }).catch((error: unknown) => {
      if (!notePins(error)) throw error;
      return remove({ dryRun: true, force: true, signal });
    }),
  );
  return {
    preview,
    run: () =>
      write(force, (options) => remove({ ...options, force })).catch((error: unknown) => {
        throw notePins(error) ? new Error("Something here is pinned, so nothing was deleted.") : error;
      }),
    blocked: preview.value === undefined || (pinned.length > 0 && !force),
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
