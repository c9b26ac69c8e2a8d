import type { VNode } from "preact";
import type { Usage } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { useAccount } from "../data/account.js";
import { useTitle } from "../lib/navigation.js";
import { formatTime } from "../lib/times.js";
import { useLoad } from "../lib/use-load.js";
import { Loaded } from "../ui/load-states.js";
import { RelativeTime } from "../ui/relative-time.js";
import { SessionLink } from "../ui/session-link.js";

function Figure({ label, value, note }: { label: string; value: string; note?: string }): VNode {
  return (
    <div>
      <dt>{label}</dt>
      <dd>
        {value} {note && <span class="muted">{note}</span>}
      </dd>
    </div>
  );
}

function Bar({
  label,
  note,
  bytes,
  maxBytes,
  kind,
}: {
  label: string;
  note: string;
  bytes: number;
  maxBytes: number;
  kind: string;
}): VNode {
  return (
    <div class="chart-row">
      <p>
        <strong>{label}</strong> <span class="muted">{note}</span>
      </p>
      <div class="chart-track">
        <div class={`chart-bar ${kind}`} style={{ width: `${(85 * bytes) / maxBytes}%` }} />
        <span>{formatBytes(bytes)}</span>
      </div>
    </div>
  );
}

function UsageReport({ usage }: { usage: Usage }): VNode {
  const { logicalBytes, storedBytes, quota, expiringSoon } = usage;
  const maxBytes = Math.max(logicalBytes, storedBytes, 1);
  const ratio = storedBytes > 0 ? logicalBytes / storedBytes : undefined;
  return (
    <>
      <dl class="figures">
        <Figure label="Sessions" value={usage.sessions.toLocaleString("en")} />
        <Figure
          label="Checkpoints"
          value={usage.checkpoints.toLocaleString("en")}
          note={quota.checkpoints === null ? undefined : `of ${quota.checkpoints.toLocaleString("en")}`}
        />
        <Figure
          label="Stored"
          value={formatBytes(storedBytes)}
          note={quota.bytes === null ? undefined : `of ${formatBytes(quota.bytes)}`}
        />
        <Figure label="Saved ÷ stored" value={ratio === undefined ? "–" : `${ratio.toFixed(ratio < 10 ? 1 : 0)}×`} />
      </dl>
      <figure class="chart" aria-labelledby="chart-title">
        <h2 id="chart-title">Saved and stored</h2>
        <Bar
          label="Saved"
          note="what a full copy of every checkpoint would take"
          bytes={logicalBytes}
          maxBytes={maxBytes}
          kind="saved"
        />
        <Bar
          label="Stored"
          note="only what changed, compressed"
          bytes={storedBytes}
          maxBytes={maxBytes}
          kind="stored"
        />
      </figure>
      <h2>Expiring soon</h2>
      <p class="muted">
        {expiringSoon.length === 0
          ? "Nothing expires in the next seven days."
          : "These sessions are the first to lose a checkpoint in the next seven days. Pin or export what you want to keep."}
      </p>
      {expiringSoon.length > 0 && (
        <table class="table">
          <thead>
            <tr>
              <th scope="col">Session</th>
              <th scope="col">Next expiry</th>
              <th scope="col" class="number">
                Date
              </th>
            </tr>
          </thead>
          <tbody>
            {expiringSoon.map(({ session, at }) => (
              <tr key={session}>
                <th scope="row">
                  <SessionLink session={session} />
                </th>
                <td>
                  <RelativeTime time={at} />
                </td>
                <td class="number muted">{formatTime(at)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </>
  );
}

export function UsagePage(): VNode {
  const { cairn } = useAccount();
  const load = useLoad("usage", (signal) => cairn.usage({ signal }));
  useTitle("Usage");
  return (
    <main class="page usage">
      <div class="page-header">
        <h1>Usage</h1>
      </div>
      <Loaded load={load} what="usage">
        {(usage) => <UsageReport usage={usage} />}
      </Loaded>
    </main>
  );
}
