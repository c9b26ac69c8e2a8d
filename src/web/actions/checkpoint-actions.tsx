import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Checkpoint } from "../../client/index.js";
import { hasScope, useAccount } from "../data/account.js";
import type { Steps } from "../data/steps.js";
import { isHead, type Timeline } from "../data/timeline.js";
import type { SessionAddress } from "../lib/address.js";
import { navigate } from "../lib/navigation.js";
import { useWrite } from "../lib/use-write.js";
import { ActionButton } from "../ui/action-button.js";
import { DownloadButton } from "../ui/download-button.js";
import { showErrorToast, showToast } from "../ui/toast.js";
import { DeleteDialog, RestoreDialog, UnpinDialog } from "./dialogs.js";
import { ForkDialog } from "./fork-dialog.js";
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
  steps: Steps;
  address: SessionAddress;
}

function whyNotRestorable(checkpoint: Checkpoint, timeline: Timeline): string | undefined {
  if (isHead(timeline.data, checkpoint)) return "This is the head already.";
  const isSubgraphs = checkpoint.role === "call" || checkpoint.role === "companion";
  return isSubgraphs
    ? "A subgraph goes back with the graph that called it. Restore a checkpoint of that, or fork this one."
    : undefined;
}

/** The buttons for what the token may do with a checkpoint. */
export function CheckpointActions({ checkpoint, parent, timeline, steps, address }: ActionsProps): VNode {
  const account = useAccount();
  const { cairn } = account;
  const write = useWrite();
  // The checkpoint is recorded when a dialog opens. The pane may move on to a new head while the dialog is open, and
  // confirming must still act on the checkpoint that the person chose.
  const [openDialog, setOpenDialog] = useState<{ dialog: keyof typeof DIALOGS; checkpoint: Checkpoint }>();
  const opener = (dialog: keyof typeof DIALOGS) => (): void => setOpenDialog({ dialog, checkpoint });
  const pin = async (): Promise<void> => {
    const { id, sequence } = checkpoint;
    timeline.replace(await write(id, (options) => cairn.checkpoints.update(id, { pinned: true }, options)));
    showToast(`Pinned #${sequence}`);
  };
  const [canWrite, canDelete] = [hasScope(account, "write"), hasScope(account, "delete")];
  const OpenDialog = openDialog && DIALOGS[openDialog.dialog];
  return (
    <div class="actions">
      <ActionButton
        icon="compare"
        label="Compare"
        onClick={() => navigate({ ...address, from: (parent ?? checkpoint).id })}
      />
      {canWrite && <ActionButton icon="fork" label="Fork" onClick={opener("fork")} />}
      {canWrite && (
        <ActionButton
          icon="restore"
          label="Restore"
          disabledReason={whyNotRestorable(checkpoint, timeline)}
          onClick={opener("restore")}
        />
      )}
      {canWrite && (canDelete || !checkpoint.pinned) && (
        <ActionButton
          icon="pin"
          label={checkpoint.pinned ? "Unpin" : "Pin"}
          onClick={checkpoint.pinned ? opener("unpin") : () => pin().catch(showErrorToast)}
        />
      )}
      {hasScope(account, "manage") && <ActionButton icon="share" label="Share" onClick={opener("share")} />}
      <DownloadButton
        label="Export"
        file={`${checkpoint.session}-${checkpoint.sequence}.cairn`}
        open={() => cairn.checkpoints.export(checkpoint.id)}
      />
      {canDelete && <ActionButton icon="trash" label="Delete" onClick={opener("delete")} />}
      {OpenDialog && (
        <OpenDialog
          checkpoint={openDialog.checkpoint}
          timeline={timeline}
          steps={steps}
          address={address}
          onClose={() => setOpenDialog(undefined)}
        />
      )}
    </div>
  );
}
