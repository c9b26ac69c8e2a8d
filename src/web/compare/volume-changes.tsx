import type { VNode } from "preact";
import { compareWorkspaces } from "../../client/index.js";
import { readIndex } from "../data/workspace.js";
import { count } from "../lib/numbers.js";
import { legible } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { Fold } from "../ui/collapsible.js";
import { Loaded } from "../ui/load-states.js";
import { Some } from "../ui/truncated-list.js";
import { FilePatch } from "./file-patch.js";
import type { Sides } from "./part-changes.js";

const MOST_FILES_OPEN = 5;

export function VolumeChanges({ volume, from, to }: Sides & { volume: string }): VNode {
  const load = useLoad(JSON.stringify([from.contents.key, to.contents.key]), async (signal) => {
    const [before, after] = await Promise.all([
      readIndex(from.contents, volume, signal),
      readIndex(to.contents, volume, signal),
    ]);
    return compareWorkspaces(before.files, after.files);
  });
  const summary = (
    <>
      <span class="card-title">{legible(volume)}</span>
      {load.value && <span class="muted end">{count(load.value.length, "file differs", "files differ")}</span>}
    </>
  );
  return (
    <Fold class="card" summary={summary} startOpen>
      {() => (
        <Loaded load={load} what="the files">
          {(changes) => (
            <>
              {changes.length === 0 && <p class="muted">Only its git state, or what was left out, differs.</p>}
              <Some of={changes}>
                {(change) => (
                  <Fold
                    key={change.path}
                    class="file-change"
                    startOpen={changes.length <= MOST_FILES_OPEN}
                    summary={
                      <>
                        <span class="mono">{legible(change.path)}</span>
                        <span class={`badge ${change.change}`}>{change.change}</span>
                      </>
                    }
                  >
                    {() => <FilePatch from={from.contents} to={to.contents} volume={volume} change={change} />}
                  </Fold>
                )}
              </Some>
            </>
          )}
        </Loaded>
      )}
    </Fold>
  );
}
