import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { LIMITS, type NewShare } from "../../client/index.js";
import { useAccount } from "../data/account.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { useTask } from "../lib/use-task.js";
import { useWrite } from "../lib/use-write.js";
import { CopyLine } from "../ui/copy-line.js";
import { Dialog } from "../ui/dialog.js";
import { InlineError } from "../ui/load-states.js";
import { RelativeTime } from "../ui/relative-time.js";
import type { CheckpointDialogProps } from "./dialog-props.js";

const DAY_SECONDS = 86_400;
const LIFETIMES = Object.entries({
  "1 hour": 3600,
  "1 day": DAY_SECONDS,
  "7 days": 7 * DAY_SECONDS,
  "30 days": 30 * DAY_SECONDS,
});
const MAX_SHARES_LISTED = 100;

export function ShareDialog({ checkpoint: { id, sequence }, onClose }: CheckpointDialogProps): VNode {
  const { cairn } = useAccount();
  const [ttlSeconds, setTtlSeconds] = useState(7 * DAY_SECONDS);
  const [name, setName] = useState("");
  const write = useWrite();
  const [created, setCreated] = useState<NewShare & { ttlSeconds: number }>();
  const [revoking, setRevoking] = useState<string>();
  const shares = useLoad(id, (signal) =>
    cairn.shares.list({ checkpoint: id }, { signal }).toArray(MAX_SHARES_LISTED + 1),
  );
  const task = useTask();
  // The list is read again after a failure too, because the link may have been made or revoked all the same.
  const create = async (): Promise<void> => {
    const request = { checkpoint: id, ttlSeconds, name: name.trim() || undefined };
    const share = await write(request, (options) => cairn.shares.create(request, options)).finally(shares.retry);
    setCreated({ ...share, ttlSeconds });
  };
  const isCutShort =
    created && Date.parse(created.expiresAt) - Date.parse(created.createdAt) < created.ttlSeconds * 1000;
  const revoke = async (share: string): Promise<void> => {
    await write(share, (options) => cairn.shares.revoke(share, options)).finally(shares.retry);
    if (share === created?.id) setCreated(undefined);
  };
  return (
    <Dialog title={`Share #${sequence}`} confirm="Create link" staysOpen onConfirm={create} onClose={onClose}>
      <p>
        Anyone with the link can read this checkpoint's whole conversation, state and files. Its git history stays
        private.
      </p>
      <label class="field">
        Name, which only you see
        <input maxLength={LIMITS.nameCharacters} value={name} onInput={(event) => setName(event.currentTarget.value)} />
      </label>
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
        {created && (
          <>
            <CopyLine text={created.url} what="link" />
            <p class="muted small">Copy it now: it is shown only once.</p>
            {isCutShort && (
              <p class="cut">
                It ends sooner, <RelativeTime time={created.expiresAt} />, when the checkpoint or your token expires.
              </p>
            )}
          </>
        )}
      </div>
      {shares.value?.slice(0, MAX_SHARES_LISTED).map((share) => (
        <p key={share.id} class="share">
          <span class="muted">
            {share.name ? <strong>{printable(share.name)}</strong> : "Link"} made{" "}
            <RelativeTime time={share.createdAt} />, ends <RelativeTime time={share.expiresAt} />
          </span>
          <button
            type="button"
            class="link"
            onClick={(event) => {
              // The first click asks for confirmation, and the next one revokes. The second click of a double click,
              // whose `detail` is 2, does not count, because the person has not had time to read the question.
              if (revoking === share.id && event.detail < 2) task.run(() => revoke(share.id));
              else setRevoking(share.id);
            }}
          >
            {revoking === share.id ? "Revoke for good?" : "Revoke"}
          </button>
        </p>
      ))}
      {(shares.value?.length ?? 0) > MAX_SHARES_LISTED && (
        <p class="cut">Only the newest {MAX_SHARES_LISTED} links are listed. The CLI lists all of them.</p>
      )}
      <InlineError error={task.error ?? shares.error} />
    </Dialog>
  );
}
