import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Checkpoint } from "../../client/index.js";
import { refusal, useAccount } from "../data/account.js";
import type { Timeline } from "../data/timeline.js";
import type { SessionAddress } from "../lib/address.js";
import { go } from "../lib/navigation.js";
import { Action } from "../ui/action-button.js";
import { Download } from "../ui/download-button.js";
import { announce, announceFailure } from "../ui/toast.js";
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
  // A dialog keeps to what it was opened on, even if a new head takes the pane's place meanwhile.
  const [asked, setAsked] = useState<{ dialog: keyof typeof DIALOGS; checkpoint: Checkpoint; head: string | null }>();
  const { head } = timeline.data.session;
  const ask = (dialog: keyof typeof DIALOGS) => (): void => setAsked({ dialog, checkpoint, head });
  const pin = async (): Promise<void> => {
    timeline.replace(await cairn.checkpoints.update(checkpoint.id, { pinned: true }));
    announce(`Pinned #${checkpoint.sequence}`);
  };
  const cannotWrite = refusal(account, "write");
  const cannotDelete = refusal(account, "delete");
  const Asked = asked && DIALOGS[asked.dialog];
  return (
    <div class="actions">
      <Action icon="compare" label="Compare" onClick={() => go({ ...address, from: (parent ?? checkpoint).id })} />
      <Action icon="fork" label="Fork" refusal={cannotWrite} onClick={ask("fork")} />
      <Action
        icon="restore"
        label="Restore"
        refusal={checkpoint.id === head ? "This is the head already." : cannotWrite}
        onClick={ask("restore")}
      />
      <Action
        icon="pin"
        label={checkpoint.pinned ? "Unpin" : "Pin"}
        refusal={cannotWrite ?? (checkpoint.pinned ? cannotDelete : undefined)}
        onClick={checkpoint.pinned ? ask("unpin") : () => pin().catch(announceFailure)}
      />
      <Action icon="share" label="Share" refusal={refusal(account, "manage")} onClick={ask("share")} />
      <Download
        label="Export"
        file={`${checkpoint.session}-${checkpoint.sequence}.cairn`}
        open={() => cairn.checkpoints.export(checkpoint.id)}
      />
      <Action icon="trash" label="Delete" refusal={cannotDelete} onClick={ask("delete")} />
      {Asked && (
        <Asked
          checkpoint={asked.checkpoint}
          head={asked.head}
          timeline={timeline}
          address={address}
          onClose={() => setAsked(undefined)}
        />
      )}
    </div>
  );
}
