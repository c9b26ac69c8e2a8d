import type { VNode } from "preact";
import { isCairnError } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { connect } from "../data/account.js";
import type { Contents } from "../data/contents.js";
import type { ShareAddress } from "../lib/address.js";
import { useTitle } from "../lib/navigation.js";
import { useLoad } from "../lib/use-load.js";
import { Marks, titleOf } from "../ui/checkpoint-labels.js";
import { Empty, Loaded } from "../ui/load-states.js";
import { When } from "../ui/relative-time.js";
import { Details } from "./details.js";
import { Tabs } from "./tabs.js";

export function SharePage({ address }: { address: ShareAddress }): VNode {
  const load = useLoad(address.share, async (signal) => {
    const { shared } = connect(address.share);
    const checkpoint = await shared.get({ signal });
    const contents: Contents = {
      key: checkpoint.id,
      parts: checkpoint.parts,
      read: (name, options) => shared.readPart(name, options),
      stream: (name, options) => shared.streamPart(name, options),
    };
    return { checkpoint, contents };
  });
  useTitle("Shared checkpoint");
  return (
    <main class="checkpoint-pane shared">
      {isCairnError(load.error, "UNAUTHORIZED") ? (
        <Empty title="This link does not work">
          <p>It has ended, was revoked, or was not copied whole. Ask its sender for a new one.</p>
        </Empty>
      ) : (
        <Loaded load={load} what="the checkpoint">
          {({ checkpoint, contents }) => (
            <>
              <div class="checkpoint-head">
                <div class="checkpoint-title">
                  <h1>{titleOf(checkpoint)}</h1>
                  <Marks checkpoint={checkpoint} />
                </div>
                <div class="facts">
                  <span>
                    saved <When time={checkpoint.createdAt} />
                  </span>
                  <span>{formatBytes(checkpoint.size)}</span>
                  <span>
                    this link ends <When time={checkpoint.sharedUntil} />
                  </span>
                </div>
              </div>
              <Tabs
                contents={contents}
                parent="unknown"
                address={address}
                details={<Details checkpoint={checkpoint} />}
              />
            </>
          )}
        </Loaded>
      )}
    </main>
  );
}
