import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Session } from "../../client/index.js";
import { oneLine } from "../../formats/text/one-line.js";
import { hasScope, useAccount } from "../data/account.js";
import { navigate } from "../lib/navigation.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { ActionButton } from "../ui/action-button.js";
import { Dialog } from "../ui/dialog.js";
import { DownloadButton } from "../ui/download-button.js";
import { Loaded } from "../ui/load-states.js";
import { showToast } from "../ui/toast.js";
import { usePinnedDelete } from "./pinned-delete.js";

function DeleteSessionDialog({ id, onClose }: { id: string; onClose(): void }): VNode {
  const { cairn } = useAccount();
  const deletion = usePinnedDelete((options) => cairn.sessions.delete(id, options));
  const remove = async (): Promise<void> => {
    await deletion.run();
    showToast("Deleted the session");
    navigate({ view: "sessions" });
  };
  return (
    <Dialog
      title={`Delete ${printable(oneLine(id, 80))}?`}
      confirm="Delete session"
      danger
      disabled={deletion.blocked}
      onConfirm={remove}
      onClose={onClose}
    >
      <Loaded load={deletion.preview} what="what would be deleted">
        {({ checkpoints, sessions }) => (
          <p>
            This deletes {formatCount(checkpoints, "checkpoint")}
            {sessions > 1 && ` and ${formatCount(sessions - 1, "sub-session")}`}, and cannot be undone. Forks outside
            the session stay.
          </p>
        )}
      </Loaded>
      {deletion.notice}
    </Dialog>
  );
}

export function SessionActions({ session: { id } }: { session: Session }): VNode {
  const account = useAccount();
  const [deleting, setDeleting] = useState(false);
  return (
    <div class="actions">
      <DownloadButton label="Export session" file={`${id}.cairn`} open={() => account.cairn.sessions.export(id)} />
      {hasScope(account, "delete") && (
        <ActionButton icon="trash" label="Delete session" onClick={() => setDeleting(true)} />
      )}
      {deleting && <DeleteSessionDialog id={id} onClose={() => setDeleting(false)} />}
    </div>
  );
}
