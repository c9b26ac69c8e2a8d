import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Session } from "../../client/index.js";
import { count, legible, oneLine } from "../format.js";
import { refusal, useAccount } from "../shell/account.js";
import { go } from "../shell/navigation.js";
import { Action } from "../ui/controls.js";
import { Dialog } from "../ui/dialog.js";
import { Download } from "../ui/download.js";
import { Loaded } from "../ui/states.js";
import { announce } from "../ui/toast.js";
import { useLoad } from "../ui/use-load.js";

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
