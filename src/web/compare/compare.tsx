import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Cairn, type Checkpoint, type Diff, workspacePartNames, workspaceVolumes } from "../../client/index.js";
import { oneLine } from "../../formats/text/one-line.js";
import { holdsFiles, withoutWorkspaces } from "../../formats/workspace/diff-query.js";
import { useAccount } from "../data/account.js";
import { contentsOf } from "../data/contents.js";
import type { SessionAddress } from "../lib/address.js";
import { go } from "../lib/navigation.js";
import { legible } from "../lib/printable.js";
import { STEP_DELAY_MS, useLoad } from "../lib/use-load.js";
import { useTask } from "../lib/use-task.js";
import { Action } from "../ui/action-button.js";
import { titleOf } from "../ui/checkpoint-labels.js";
import { Fold } from "../ui/collapsible.js";
import { Empty, InlineError, Loaded } from "../ui/load-states.js";
import { PartChanges, type Sides } from "./part-changes.js";
import { ValueChanges } from "./value-changes.js";
import { VolumeChanges } from "./volume-changes.js";

function labelOf({ session, sequence }: Checkpoint, other: Checkpoint): string {
  return session === other.session ? `#${sequence}` : `${legible(oneLine(session, 40))} #${sequence}`;
}

/** A checkpoint by its number or name in this session, or by its id in any. */
async function lookUp(cairn: Cairn, session: string, text: string): Promise<Checkpoint> {
  const number = /^#?(\d{1,12})$/.exec(text)?.[1];
  const found =
    (await cairn.checkpoints.list(number ? { session, sequence: Number(number) } : { session, name: text }).first()) ??
    (!number && /^[\w-]{1,64}$/.test(text) ? await cairn.checkpoints.list({ idPrefix: text }).first() : undefined);
  if (!found) throw new Error("No checkpoint has that number, name or id.");
  return found;
}

function BasePicker({ address }: { address: SessionAddress }): VNode {
  const { cairn } = useAccount();
  const [text, setText] = useState("");
  const task = useTask();
  const submit = (event: Event): void => {
    event.preventDefault();
    task.run(async () => go({ ...address, from: (await lookUp(cairn, address.session, text.trim())).id }));
  };
  return (
    <form class="toolbar" onSubmit={submit}>
      <input
        aria-label="Base checkpoint"
        placeholder="Number, name or id"
        required
        maxLength={512}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
      />
      <button type="submit" aria-busy={task.busy}>
        Set base
      </button>
      <span class="muted wide-only">or Shift-click a row. A plain click changes the other side.</span>
      <InlineError error={task.error} />
    </form>
  );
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
  const parts = diff.parts.filter(({ name }) => !holdsFiles([base, checkpoint], name));
  const lists = Object.entries({ Vars: diff.vars, Volumes: diff.volumes, Fields: diff.fields });
  return (
    <div class="scroll padded">
      {diff.identical && (
        <Empty title="The same content">
          <p>Their parts, vars and volumes are equal. Pick another checkpoint to compare.</p>
        </Empty>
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
            <Fold key={title} class="card" summary={<span class="card-title">{title}</span>} startOpen>
              {() => <ValueChanges changes={changes} />}
            </Fold>
          ),
      )}
      {diff.truncated && <p class="cut">Not every change is listed. Compare checkpoints that are closer together.</p>}
      {!diff.identical && diff.unchanged.length > 0 && (
        <p class="muted small">Equal: {legible(oneLine(diff.unchanged.join(", "), 600))}</p>
      )}
    </div>
  );
}

interface CompareProps {
  checkpoint: Checkpoint;
  /** The id of the base. */
  from: string;
  address: SessionAddress;
}

export function Compare({ checkpoint, from, address }: CompareProps): VNode {
  const { cairn } = useAccount();
  const baseLoad = useLoad(from, (signal) => cairn.checkpoints.get(from, {}, { signal }));
  const base = baseLoad.value;
  const diffLoad = useLoad(
    `${base?.id} ${checkpoint.id}`,
    async (signal) => {
      if (!base) return undefined;
      return cairn.checkpoints.diff(from, checkpoint.id, withoutWorkspaces([base, checkpoint], 500), { signal });
    },
    STEP_DELAY_MS,
  );
  const gone = (
    <Empty title="One of the two is gone">
      <p>It has expired or been deleted. Pick another checkpoint.</p>
    </Empty>
  );
  return (
    <>
      <div class="checkpoint-head">
        <div class="head-line">
          <div class="checkpoint-title">
            <h2>
              {base && (
                <>
                  <span class="sequence">{labelOf(base, checkpoint)}</span> {oneLine(titleOf(base), 32)}{" "}
                  <span class="sequence">→</span>{" "}
                </>
              )}
              <span class="sequence">#{checkpoint.sequence}</span> {titleOf(checkpoint)}
            </h2>
          </div>
          <div class="actions">
            {base && (
              <Action
                icon="swap"
                label="Swap"
                onClick={() => go({ ...address, session: base.session, at: base.id, from: checkpoint.id })}
              />
            )}
            <Action icon="close" label="Stop comparing" onClick={() => go({ ...address, from: undefined })} />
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
