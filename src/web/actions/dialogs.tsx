import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Checkpoint, LIMITS } from "../../client/index.js";
import { useAccount } from "../data/account.js";
import type { Timeline } from "../data/timeline.js";
import type { SessionAddress } from "../lib/address.js";
import { navigate, replaceAddress } from "../lib/navigation.js";
import { useLoad } from "../lib/use-load.js";
import { Dialog } from "../ui/dialog.js";
import { InlineError } from "../ui/load-states.js";
import { RelativeTime } from "../ui/relative-time.js";
import { showToast } from "../ui/toast.js";
import { usePinnedDelete } from "./pinned-delete.js";

export interface CheckpointDialogProps {
  checkpoint: Checkpoint;
  /** The session's head at the time when the dialog was opened. */
  head: string | null;
  timeline: Timeline;
  address: SessionAddress;
  onClose(): void;
}

export function ForkDialog({ checkpoint, onClose }: CheckpointDialogProps): VNode {
  const { cairn, identity } = useAccount();
  const [name, setName] = useState(
    `${identity.token.namePrefix ?? `${checkpoint.session}-`}from-${checkpoint.sequence}`,
  );
  const fork = async (): Promise<void> => {
    // A token that is limited to one session may create only sub-sessions, so its fork is made as one.
    const parentSession = identity.token.session === null ? undefined : checkpoint.session;
    const { session } = await cairn.checkpoints.fork(checkpoint.id, { session: name.trim(), parentSession });
    showToast(`Forked #${checkpoint.sequence}`);
    navigate({ view: "session", session });
  };
  return (
    <Dialog title={`Fork #${checkpoint.sequence}`} confirm="Fork" onConfirm={fork} onClose={onClose}>
      <p>A new session starts from this checkpoint. This session does not change.</p>
      <label class="field">
        New session
        <input
          required
          maxLength={LIMITS.nameCharacters}
          value={name}
          onInput={(event) => setName(event.currentTarget.value)}
        />
      </label>
    </Dialog>
  );
}

export function RestoreDialog({ checkpoint, head, timeline, onClose }: CheckpointDialogProps): VNode {
  const { cairn } = useAccount();
  const restore = async (): Promise<void> => {
    try {
      // `expectedHead` makes the restore fail if the head has moved since the dialog opened. The page knows only the
      // default namespace's head, so a checkpoint in another namespace is restored without that check.
      const expectedHead = checkpoint.namespace === "" ? head : undefined;
      timeline.replace(await cairn.checkpoints.restore(checkpoint.id, { expectedHead }));
      showToast(`The head is now #${checkpoint.sequence}`);
    } finally {
      void timeline.refresh();
    }
  };
  return (
    <Dialog title={`Restore #${checkpoint.sequence}?`} confirm="Restore" onConfirm={restore} onClose={onClose}>
      <p>
        The head moves here, so the next agent to load this session carries on from here. Later checkpoints stay, as a
        branch.
      </p>
      <p class="muted">
        An agent that is still running may have its next save refused. No files on any machine change.
      </p>
    </Dialog>
  );
}

export function UnpinDialog({ checkpoint: { id, sequence }, timeline, onClose }: CheckpointDialogProps): VNode {
  const { cairn } = useAccount();
  const preview = useLoad(id, (signal) =>
    cairn.checkpoints.update(id, { pinned: false }, { dryRun: true, force: true, signal }),
  );
  const expiresAt = preview.value?.expiresAt;
  const isOverdue = Boolean(expiresAt && Date.parse(expiresAt) <= Date.now());
  const unpin = async (): Promise<void> => {
    timeline.replace(await cairn.checkpoints.update(id, { pinned: false }, { force: isOverdue }));
    showToast(`Unpinned #${sequence}`);
    void timeline.refresh();
  };
  return (
    <Dialog
      title={`Unpin #${sequence}?`}
      confirm="Unpin"
      danger
      disabled={!preview.value}
      onConfirm={unpin}
      onClose={onClose}
    >
      {isOverdue ? (
        <p>Only its pin has kept it this long. It will expire at once, and cannot be brought back.</p>
      ) : (
        <p>
          It will expire
          {expiresAt ? (
            <>
              {" "}
              <RelativeTime time={expiresAt} />,
            </>
          ) : (
            ""
          )}{" "}
          like the rest of its session.
        </p>
      )}
      <InlineError error={preview.error} />
    </Dialog>
  );
}

export function DeleteDialog({ checkpoint, head, timeline, address, onClose }: CheckpointDialogProps): VNode {
  const { cairn } = useAccount();
  const pins = usePinnedDelete(checkpoint.pinned ? [checkpoint] : []);
  const remove = async (): Promise<void> => {
    const deletion = await pins.attempt((force) => cairn.checkpoints.delete(checkpoint.id, { force }));
    timeline.remove(checkpoint.id, deletion.head);
    const parent = timeline.data.checkpoints.find(({ id }) => id === checkpoint.parent);
    replaceAddress({ ...address, at: parent?.id });
    showToast(`Deleted #${checkpoint.sequence}`);
    void timeline.refresh();
  };
  return (
    <Dialog
      title={`Delete #${checkpoint.sequence}?`}
      confirm="Delete"
      danger
      disabled={pins.blocked}
      onConfirm={remove}
      onClose={onClose}
    >
      <p>This cannot be undone. Other checkpoints and forks keep everything that they hold.</p>
      {checkpoint.id === head && (
        <p>It is the head, which will move to its parent, or else to the newest checkpoint.</p>
      )}
      {pins.notice}
    </Dialog>
  );
}
