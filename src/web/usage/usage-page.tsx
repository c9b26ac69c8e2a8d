import type { VNode } from "preact";
import type { Usage } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { useAccount } from "../data/account.js";
import { useTitle } from "../lib/navigation.js";
import { useLoad } from "../lib/use-load.js";
import { Loaded } from "../ui/load-states.js";
import { ExpiringSoon } from "./expiring-soon.js";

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
  const { logicalBytes, storedBytes, quota } = usage;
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
      {load.value && <ExpiringSoon />}
    </main>
  );
}
