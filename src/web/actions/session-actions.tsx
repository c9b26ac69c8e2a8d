import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Session } from "../../client/index.js";
import { oneLine } from "../../formats/text/one-line.js";
import { refusal, useAccount } from "../data/account.js";
import { go } from "../lib/navigation.js";
import { count } from "../lib/numbers.js";
import { legible } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { Action } from "../ui/action-button.js";
import { Dialog } from "../ui/dialog.js";
import { Download } from "../ui/download-button.js";
import { Loaded } from "../ui/load-states.js";
import { announce } from "../ui/toast.js";

function DeleteSessionDialog({ id, onClose }: { id: string; onClose(): void }): VNode {
  const { cairn } = useAccount();
  const preview = useLoad(id, (signal) => cairn.sessions.delete(id, { dryRun: true, signal }));
  const remove = async (): Promise<void> => {
    await cairn.sessions.delete(id);
    announce("Deleted the session");
    go({ view: "sessions" });
  };
  return (
    <Dialog
      title={`Delete ${legible(oneLine(id, 80))}?`}
      confirm="Delete session"
      danger
      disabled={!preview.value}
      onConfirm={remove}
      onClose={onClose}
    >
      <Loaded load={preview} what="what would be deleted">
        {({ checkpoints, sessions }) => (
          <p>
            This deletes {count(checkpoints, "checkpoint")}
            {sessions > 1 && ` and ${count(sessions - 1, "sub-session")}`}, pinned or not, and cannot be undone. Forks
            outside the session stay.
          </p>
        )}
      </Loaded>
    </Dialog>
  );
}

export function SessionActions({ session: { id } }: { session: Session }): VNode {
  const account = useAccount();
  const [deleting, setDeleting] = useState(false);
  return (
    <div class="actions">
      <Download label="Export session" file={`${id}.cairn`} open={() => account.cairn.sessions.export(id)} />
      <Action
        icon="trash"
        label="Delete session"
        refusal={refusal(account, "delete")}
        onClick={() => setDeleting(true)}
      />
      {deleting && <DeleteSessionDialog id={id} onClose={() => setDeleting(false)} />}
    </div>
  );
}
