import type { VNode } from "preact";
import { type Checkpoint, type Diff, workspacePartNames, workspaceVolumes } from "../../client/index.js";
import { HEADER } from "../../formats/langgraph/parts.js";
import { oneLine } from "../../formats/text/one-line.js";
import { holdsFiles, withoutWorkspaces } from "../../formats/workspace/diff-query.js";
import { useAccount } from "../data/account.js";
import { contentsOf } from "../data/contents.js";
import type { Steps } from "../data/steps.js";
import type { SessionAddress } from "../lib/address.js";
import { navigate } from "../lib/navigation.js";
import { printable } from "../lib/printable.js";
import { SELECTION_DELAY_MS, useLoad } from "../lib/use-load.js";
import { ActionButton } from "../ui/action-button.js";
import { titleOf } from "../ui/checkpoint-labels.js";
import { Collapsible } from "../ui/collapsible.js";
import { EmptyState, Loaded } from "../ui/load-states.js";
import { Scroller } from "../ui/scroller.js";
import { BasePicker } from "./base-picker.js";
import { PartChanges } from "./part-changes.js";
import type { Sides } from "./sides.js";
import { ValueChanges } from "./value-changes.js";
import { VolumeChanges } from "./volume-changes.js";

function labelOf({ session, sequence }: Checkpoint, other: Checkpoint): string {
  return session === other.session ? `#${sequence}` : `${printable(oneLine(session, 40))} #${sequence}`;
}

function Changes({ diff, base, checkpoint }: { diff: Diff; base: Checkpoint; checkpoint: Checkpoint }): VNode {
  const { cairn } = useAccount();
  const sides: Sides = {
    from: { contents: contentsOf(cairn, base), label: labelOf(base, checkpoint) },
    to: { contents: contentsOf(cairn, checkpoint), label: labelOf(checkpoint, base) },
  };
  const volumes = [...new Set([base, checkpoint].flatMap(workspaceVolumes))].filter((volume) =>
    diff.parts.some(({ name }) => name === workspacePartNames(volume).index),
  );
  const parts = diff.parts
    .filter(({ name }) => !holdsFiles([base, checkpoint], name))
    .sort((a, b) => Number(a.name === HEADER) - Number(b.name === HEADER));
  const lists = Object.entries({ Vars: diff.vars, Volumes: diff.volumes, Fields: diff.fields });
  return (
    <Scroller label="Differences" class="padded">
      {diff.identical && (
        <EmptyState title="The same content">
          <p>Their parts, vars and volumes are equal. Pick another checkpoint to compare.</p>
        </EmptyState>
      )}
      {parts.map((part) => (
        <PartChanges key={part.name} part={part} {...sides} />
      ))}
      {volumes.map((volume) => (
        <VolumeChanges key={volume} volume={volume} {...sides} />
      ))}
      {lists.map(
        ([title, changes]) =>
          changes.length > 0 && (
            <Collapsible key={title} class="card" summary={<span class="card-title">{title}</span>} startOpen>
              {() => <ValueChanges changes={changes} />}
            </Collapsible>
          ),
      )}
      {diff.truncated && diff.parts.every(({ cut }) => !cut) && (
        <p class="cut">Not every change of the fields, vars and volumes is listed.</p>
      )}
      {!diff.identical && diff.unchanged.length > 0 && (
        <p class="muted small">Equal: {printable(oneLine(diff.unchanged.join(", "), 600))}</p>
      )}
    </Scroller>
  );
}

interface CompareProps {
  checkpoint: Checkpoint;
  /** The id of the checkpoint on the "before" side, which the page calls the base of the comparison. */
  from: string;
  address: SessionAddress;
  steps: Steps;
}

export function Compare({ checkpoint, from, address, steps }: CompareProps): VNode {
  const { cairn } = useAccount();
  const baseLoad = useLoad(from, (signal) => cairn.checkpoints.get(from, {}, { signal }));
  const base = baseLoad.value;
  const diffLoad = useLoad(
    `${base?.id} ${checkpoint.id}`,
    async (signal) => {
      if (!base) return undefined;
      return cairn.checkpoints.diff(from, checkpoint.id, withoutWorkspaces([base, checkpoint], 500), { signal });
    },
    SELECTION_DELAY_MS,
  );
  const gone = (
    <EmptyState title="One of the two is gone">
      <p>It has expired or been deleted. Pick another checkpoint.</p>
    </EmptyState>
  );
  return (
    <>
      <div class="checkpoint-header">
        <div class="header-row">
          <div class="checkpoint-title">
            <h2>
              {base && (
                <>
                  <span class="sequence">{labelOf(base, checkpoint)}</span>{" "}
                  {oneLine(titleOf(base, steps.get(base)), 32)} <span class="sequence">→</span>{" "}
                </>
              )}
              <span class="sequence">#{checkpoint.sequence}</span> {titleOf(checkpoint, steps.get(checkpoint))}
            </h2>
          </div>
          <div class="actions">
            {base && (
              <ActionButton
                icon="swap"
                label="Swap"
                onClick={() => navigate({ ...address, session: base.session, at: base.id, from: checkpoint.id })}
              />
            )}
            <ActionButton
              icon="close"
              label="Stop comparing"
              onClick={() => navigate({ ...address, from: undefined })}
            />
          </div>
        </div>
      </div>
      <BasePicker address={address} />
      <Loaded load={baseLoad} what="the base" missing={gone}>
        {(loaded) => (
          <Loaded load={diffLoad} what="the differences" missing={gone}>
            {(diff) => diff && <Changes diff={diff} base={loaded} checkpoint={checkpoint} />}
          </Loaded>
        )}
      </Loaded>
    </>
  );
}
