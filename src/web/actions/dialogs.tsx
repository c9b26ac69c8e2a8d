import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Checkpoint, isCairnError } from "../../client/index.js";
import { useAccount } from "../data/account.js";
import { isHead } from "../data/timeline.js";
import { replaceAddress } from "../lib/navigation.js";
import { formatCount } from "../lib/numbers.js";
import { useLoad } from "../lib/use-load.js";
import { useWrite } from "../lib/use-write.js";
import { titleOf } from "../ui/checkpoint-labels.js";
import { Dialog } from "../ui/dialog.js";
import { InlineError, Loaded } from "../ui/load-states.js";
import { RelativeTime } from "../ui/relative-time.js";
import { showToast } from "../ui/toast.js";
import type { CheckpointDialogProps } from "./dialog-props.js";
import { usePinnedDelete } from "./pinned-delete.js";

export function RestoreDialog({ checkpoint, timeline, steps, address, onClose }: CheckpointDialogProps): VNode {
  const { cairn } = useAccount();
  const write = useWrite();
  // The restore fails unless the head is still the one that the dialog names. The dialog then names the new one.
  const [expectedHead, setExpectedHead] = useState(timeline.data.heads.get(checkpoint.namespace) ?? null);
  const head = timeline.data.checkpoints.find(({ id }) => id === expectedHead);
  const restore = async (): Promise<void> => {
    try {
      const restored = await write(expectedHead, (options) =>
        cairn.checkpoints.restore(checkpoint.id, { ...options, expectedHead }),
      );
      // The new head may be a copy of the checkpoint, as it is for one that a LangGraph thread has left.
      if (restored.id !== checkpoint.id) replaceAddress({ ...address, at: restored.id });
      showToast(`The head is now #${restored.sequence}`);
    } catch (error) {
      if (!isCairnError(error, "HEAD_MOVED")) throw error;
      await timeline.refresh();
      setExpectedHead(error.details.head as string | null);
      throw new Error("The head has moved, so nothing was restored. Restore again to move it from where it is now.");
    } finally {
      void timeline.refresh();
    }
  };
  return (
    <Dialog title={`Restore #${checkpoint.sequence}?`} confirm="Restore" onConfirm={restore} onClose={onClose}>
      <p>
        The head moves here
        {head && (
          <>
            {" "}
            from <strong>{`#${head.sequence} ${titleOf(head, steps.get(head))}`}</strong>
          </>
        )}
        , so the next agent to load this session carries on from here. Later checkpoints stay, as a branch.
      </p>
      <p class="muted">
        An agent that is still running may have its next save refused. No files on any machine change.
      </p>
    </Dialog>
  );
}

/** What unpinning leads to: the checkpoint as it would be, or the reason why only its pin keeps it. */
type Unpinning = Checkpoint | "expired" | "maxCount";

function UnpinOutcome({ outcome, maxCount }: { outcome: Unpinning; maxCount: number | null }): VNode {
  const keeps = `This session keeps only its newest ${formatCount(maxCount ?? 0, "checkpoint")}`;
  if (outcome === "expired")
    return <p class="error">Only its pin has kept it this long. It will expire at once, and cannot be brought back.</p>;
  if (outcome === "maxCount")
    return (
      <p class="error">
        {keeps}, and this is an older one. It will be deleted within a minute, and cannot be brought back.
      </p>
    );
  return (
    <p>
      {outcome.expiresAt ? (
        <>
          It will expire <RelativeTime time={outcome.expiresAt} />, like the rest of its session.
        </>
      ) : (
        "It will be kept as long as the rest of its session."
      )}
      {maxCount !== null && ` ${keeps}, so it may go sooner.`}
    </p>
  );
}

export function UnpinDialog({ checkpoint: { id, sequence }, timeline, onClose }: CheckpointDialogProps): VNode {
  const { cairn } = useAccount();
  const write = useWrite();
  const preview = useLoad(
    id,
    (signal): Promise<Unpinning> =>
      cairn.checkpoints.update(id, { pinned: false }, { dryRun: true, signal }).catch((error: unknown) => {
        if (isCairnError(error, "PINNED")) return error.details.reason as Unpinning;
        throw error;
      }),
  );
  const force = typeof preview.value === "string";
  const unpin = async (): Promise<void> => {
    try {
      timeline.replace(
        await write(force, (options) => cairn.checkpoints.update(id, { pinned: false }, { ...options, force })),
      );
    } catch (error) {
      if (!isCairnError(error, "PINNED")) throw error;
      preview.retry();
      throw new Error("By now only its pin keeps it, so it is still pinned. Unpin again to let it go.");
    }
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
      <Loaded load={preview} what="what would follow">
        {(outcome) => <UnpinOutcome outcome={outcome} maxCount={timeline.data.session.retention.maxCount} />}
      </Loaded>
    </Dialog>
  );
}

export function DeleteDialog({ checkpoint, timeline, address, onClose }: CheckpointDialogProps): VNode {
  const { cairn } = useAccount();
  const deletion = usePinnedDelete((options) => cairn.checkpoints.delete(checkpoint.id, options));
  const remove = async (): Promise<void> => {
    await deletion.run();
    const parent = timeline.data.checkpoints.find(({ id }) => id === checkpoint.parent);
    replaceAddress({ ...address, at: parent?.id });
    showToast(`Deleted #${checkpoint.sequence}`);
    await timeline.refresh();
  };
  return (
    <Dialog
      title={`Delete #${checkpoint.sequence}?`}
      confirm="Delete"
      danger
      disabled={deletion.blocked}
      onConfirm={remove}
      onClose={onClose}
    >
      <p>This cannot be undone. Other checkpoints and forks keep everything that they hold.</p>
      {isHead(timeline.data, checkpoint) && (
        <p>It is the head, which will move to its parent, or else to the newest checkpoint.</p>
      )}
      {checkpoint.held && <p>Another checkpoint needs it in order to go on, so it counts as pinned.</p>}
      <InlineError error={deletion.preview.error} />
      {deletion.notice}
    </Dialog>
  );
}
