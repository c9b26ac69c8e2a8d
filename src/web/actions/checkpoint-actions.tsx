import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Checkpoint } from "../../client/index.js";
import { missingScopeMessage, useAccount } from "../data/account.js";
import type { Timeline } from "../data/timeline.js";
import type { SessionAddress } from "../lib/address.js";
import { navigate } from "../lib/navigation.js";
import { ActionButton } from "../ui/action-button.js";
import { DownloadButton } from "../ui/download-button.js";
import { showErrorToast, showToast } from "../ui/toast.js";
import { DeleteDialog, ForkDialog, RestoreDialog, UnpinDialog } from "./dialogs.js";
import { ShareDialog } from "./share-dialog.js";

const DIALOGS = {
  fork: ForkDialog,
  restore: RestoreDialog,
  unpin: UnpinDialog,
  share: ShareDialog,
  delete: DeleteDialog,
};

interface ActionsProps {
  checkpoint: Checkpoint;
  parent?: Checkpoint;
  timeline: Timeline;
  address: SessionAddress;
}

export function CheckpointActions({ checkpoint, parent, timeline, address }: ActionsProps): VNode {
  const account = useAccount();
  const { cairn } = account;
  // The checkpoint and the head are recorded when a dialog opens. The pane may move on to a new head while the dialog
  // is open, and confirming must still act on the checkpoint that the person chose.
  const [openDialog, setOpenDialog] = useState<{
    dialog: keyof typeof DIALOGS;
    checkpoint: Checkpoint;
    head: string | null;
  }>();
  const { head } = timeline.data.session;
  const opener = (dialog: keyof typeof DIALOGS) => (): void => setOpenDialog({ dialog, checkpoint, head });
  const pin = async (): Promise<void> => {
    timeline.replace(await cairn.checkpoints.update(checkpoint.id, { pinned: true }));
    showToast(`Pinned #${checkpoint.sequence}`);
  };
  const cannotWrite = missingScopeMessage(account, "write");
  const cannotDelete = missingScopeMessage(account, "delete");
  const OpenDialog = openDialog && DIALOGS[openDialog.dialog];
  return (
    <div class="actions">
      <ActionButton
        icon="compare"
        label="Compare"
        onClick={() => navigate({ ...address, from: (parent ?? checkpoint).id })}
      />
      <ActionButton icon="fork" label="Fork" disabledReason={cannotWrite} onClick={opener("fork")} />
      <ActionButton
        icon="restore"
        label="Restore"
        disabledReason={checkpoint.id === head ? "This is the head already." : cannotWrite}
        onClick={opener("restore")}
      />
      <ActionButton
        icon="pin"
        label={checkpoint.pinned ? "Unpin" : "Pin"}
        disabledReason={cannotWrite ?? (checkpoint.pinned ? cannotDelete : undefined)}
        onClick={checkpoint.pinned ? opener("unpin") : () => pin().catch(showErrorToast)}
      />
      <ActionButton
        icon="share"
        label="Share"
        disabledReason={missingScopeMessage(account, "manage")}
        onClick={opener("share")}
      />
      <DownloadButton
        label="Export"
        file={`${checkpoint.session}-${checkpoint.sequence}.cairn`}
        open={() => cairn.checkpoints.export(checkpoint.id)}
      />
      <ActionButton icon="trash" label="Delete" disabledReason={cannotDelete} onClick={opener("delete")} />
      {OpenDialog && (
        <OpenDialog
          checkpoint={openDialog.checkpoint}
          head={openDialog.head}
          timeline={timeline}
          address={address}
          onClose={() => setOpenDialog(undefined)}
        />
      )}
    </div>
  );
}
