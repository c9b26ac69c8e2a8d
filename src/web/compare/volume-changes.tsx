import type { VNode } from "preact";
import { compareSaves } from "../../formats/workspace/compare.js";
import { readWorkspaceIndex } from "../data/workspace.js";
import { formatCount } from "../lib/numbers.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { Collapsible } from "../ui/collapsible.js";
import { Loaded } from "../ui/load-states.js";
import { TruncatedList } from "../ui/truncated-list.js";
import { FilePatch } from "./file-patch.js";
import type { Sides } from "./sides.js";

const MAX_EXPANDED_FILES = 5;

export function VolumeChanges({ volume, from, to }: Sides & { volume: string }): VNode {
  const load = useLoad(JSON.stringify([from.contents.key, to.contents.key]), async (signal) => {
    const [before, after] = await Promise.all([
      readWorkspaceIndex(from.contents, volume, signal),
      readWorkspaceIndex(to.contents, volume, signal),
    ]);
    const skippedBefore = new Set(before.skipped.map(({ path }) => path));
    return {
      changes: compareSaves(before, after),
      uncompared: after.skipped.filter(({ path }) => skippedBefore.has(path)).length,
    };
  });
  const summary = (
    <>
      <span class="card-title">{printable(volume)}</span>
      {load.value && (
        <span class="muted end">{formatCount(load.value.changes.length, "file differs", "files differ")}</span>
      )}
    </>
  );
  return (
    <Collapsible class="card" summary={summary} startOpen>
      {() => (
        <Loaded load={load} what="the files">
          {({ changes, uncompared }) => (
            <>
              {changes.length === 0 && <p class="muted">Only its git state, or what was left out, differs.</p>}
              <TruncatedList of={changes}>
                {(change) => (
                  <Collapsible
                    key={change.path}
                    class="file-change"
                    startOpen={changes.length <= MAX_EXPANDED_FILES}
                    summary={
                      <>
                        <span class="mono">{printable(change.path)}</span>
                        <span class={`badge ${change.reason ? "warn" : change.change}`}>{change.change}</span>
                      </>
                    }
                  >
                    {() => <FilePatch from={from.contents} to={to.contents} volume={volume} change={change} />}
                  </Collapsible>
                )}
              </TruncatedList>
              {uncompared > 0 && (
                <p class="muted small">{formatCount(uncompared, "file")} left out of both could not be compared.</p>
              )}
            </>
          )}
        </Loaded>
      )}
    </Collapsible>
  );
}
