import type { VNode } from "preact";
import { isCairnError } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { connect } from "../data/account.js";
import type { CheckpointContents } from "../data/contents.js";
import type { ShareAddress } from "../lib/address.js";
import { useTitle } from "../lib/navigation.js";
import { useLoad } from "../lib/use-load.js";
import { CheckpointBadges, titleOf } from "../ui/checkpoint-labels.js";
import { EmptyState, InlineError, Loaded } from "../ui/load-states.js";
import { RelativeTime } from "../ui/relative-time.js";
import { DetailsTab } from "./details-tab.js";
import { RunStatus } from "./run-status.js";
import { readSharedStep } from "./shared-step.js";
import { Tabs } from "./tabs.js";

function SharedStatus({ contents }: { contents: CheckpointContents }): VNode {
  const load = useLoad(contents.key, (signal) => readSharedStep(contents, signal));
  // A share has pending writes only if its thread stood at the checkpoint when it was made.
  return load.value ? <RunStatus step={load.value} isWaiting /> : <InlineError error={load.error} />;
}

export function SharePage({ address }: { address: ShareAddress }): VNode {
  const load = useLoad(address.share, async (signal) => {
    const { shared } = connect(address.share);
    const checkpoint = await shared.get({ signal });
    const contents: CheckpointContents = {
      key: checkpoint.id,
      parts: checkpoint.parts,
      read: (name, options) => shared.readPart(name, options),
      stream: (name, options) => shared.streamPart(name, options),
      sharedStart: async () => 0,
    };
    return { checkpoint, contents };
  });
  useTitle("Shared checkpoint");
  return (
    <main class="checkpoint-pane shared">
      {isCairnError(load.error, "UNAUTHORIZED") ? (
        <EmptyState title="This link does not work">
          <p>It has ended, was revoked, or was not copied whole. Ask its sender for a new one.</p>
        </EmptyState>
      ) : (
        <Loaded load={load} what="the checkpoint">
          {({ checkpoint, contents }) => (
            <>
              <div class="checkpoint-header">
                <div class="checkpoint-title">
                  <h1>{titleOf(checkpoint)}</h1>
                  <CheckpointBadges checkpoint={checkpoint} />
                </div>
                <div class="facts">
                  <span>
                    saved <RelativeTime time={checkpoint.createdAt} />
                  </span>
                  <span>{formatBytes(checkpoint.size)}</span>
                  <span>
                    this link ends <RelativeTime time={checkpoint.sharedUntil} />
                  </span>
                </div>
                <SharedStatus contents={contents} />
              </div>
              <Tabs
                contents={contents}
                parent="unshared"
                address={address}
                details={<DetailsTab checkpoint={checkpoint} />}
              />
            </>
          )}
        </Loaded>
      )}
    </main>
  );
}
