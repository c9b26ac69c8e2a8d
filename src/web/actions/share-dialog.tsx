import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { NewShare } from "../../client/index.js";
import { useAccount } from "../data/account.js";
import { useLoad } from "../lib/use-load.js";
import { useTask } from "../lib/use-task.js";
import { CopyLine } from "../ui/copy-line.js";
import { Dialog } from "../ui/dialog.js";
import { InlineError } from "../ui/load-states.js";
import { When } from "../ui/relative-time.js";
import type { CheckpointDialogProps } from "./dialogs.js";

const DAY = 86_400;
const LIFETIMES = Object.entries({ "1 hour": 3600, "1 day": DAY, "7 days": 7 * DAY, "30 days": 30 * DAY });
const MOST_LISTED = 100;

export function ShareDialog({ checkpoint: { id, sequence }, onClose }: CheckpointDialogProps): VNode {
  const { cairn } = useAccount();
  const [ttlSeconds, setTtlSeconds] = useState(7 * DAY);
  const [made, setMade] = useState<NewShare>();
  const [revoking, setRevoking] = useState<string>();
  const shares = useLoad(`${id} ${made?.id}`, (signal) =>
    cairn.shares.list({ checkpoint: id }, { signal }).toArray(MOST_LISTED),
  );
  const task = useTask();
  const create = async (): Promise<void> => setMade(await cairn.shares.create({ checkpoint: id, ttlSeconds }));
  const revoke = async (share: string): Promise<void> => {
    await cairn.shares.revoke(share);
    if (share === made?.id) setMade(undefined);
    shares.retry();
  };
  return (
    <Dialog title={`Share #${sequence}`} confirm="Create link" stays onConfirm={create} onClose={onClose}>
      <p>Anyone with the link can read this checkpoint's whole conversation, state and files, and nothing else.</p>
      <label class="field">
        Ends after
        <select value={ttlSeconds} onChange={(event) => setTtlSeconds(Number(event.currentTarget.value))}>
          {LIFETIMES.map(([label, seconds]) => (
            <option key={label} value={seconds}>
              {label}
            </option>
          ))}
        </select>
      </label>
      <div role="status">
        {made && (
          <>
            <CopyLine text={made.url} what="link" />
            <p class="muted small">Copy it now: it is shown only once.</p>
          </>
        )}
      </div>
      {shares.value?.map((share) => (
        <p key={share.id} class="share">
          <span class="muted">
            Link made <When time={share.createdAt} />, ends <When time={share.expiresAt} />
          </span>
          <button
            type="button"
            class="link"
            onClick={(event) => {
              // The second half of a double click is no answer to the question.
              if (revoking === share.id && event.detail < 2) task.run(() => revoke(share.id));
              else setRevoking(share.id);
            }}
          >
            {revoking === share.id ? "Revoke for good?" : "Revoke"}
          </button>
        </p>
      ))}
      <InlineError error={task.error ?? shares.error} />
    </Dialog>
  );
}
