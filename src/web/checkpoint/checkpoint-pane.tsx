import type { VNode } from "preact";
import { type Checkpoint, isCairnError } from "../../client/index.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { oneLine } from "../../formats/text/one-line.js";
import { CheckpointActions } from "../actions/checkpoint-actions.js";
import { Compare } from "../compare/compare.js";
import { useAccount } from "../data/account.js";
import { contentsOf, type ParentContents } from "../data/contents.js";
import { errorSummary } from "../data/reported-errors.js";
import type { Timeline } from "../data/timeline.js";
import { hrefOf, type SessionAddress } from "../lib/address.js";
import { printable } from "../lib/printable.js";
import { useLoad } from "../lib/use-load.js";
import { CheckpointBadges, titleOf } from "../ui/checkpoint-labels.js";
import { CopyLine } from "../ui/copy-line.js";
import { Loaded } from "../ui/load-states.js";
import { RelativeTime } from "../ui/relative-time.js";
import { SessionLink } from "../ui/session-link.js";
import { DetailsTab } from "./details-tab.js";
import { resumeCommand } from "./resume-command.js";
import { Tabs } from "./tabs.js";

const MAX_FORKS_NAMED = 5;

interface PaneProps {
  checkpoint: Checkpoint;
  /** Finds a checkpoint among those that the timeline has loaded. It makes no request. */
  find(id: string | null): Checkpoint | undefined;
  timeline: Timeline;
  address: SessionAddress;
}

export function CheckpointPane({ checkpoint, find, timeline, address: pageAddress }: PaneProps): VNode {
  const { cairn } = useAccount();
  const address = { ...pageAddress, at: checkpoint.id };
  const { session, forks } = timeline.data;
  // The parent is fetched only if the timeline has not loaded it. In the end `parent` is null if there is none or it is
  // gone, and undefined while it is being fetched.
  const loadedParent = checkpoint.parent === null ? null : find(checkpoint.parent);
  const parentLoad = useLoad(loadedParent === undefined ? `${checkpoint.parent}` : "", async (signal) => {
    if (loadedParent !== undefined || checkpoint.parent === null) return null;
    return cairn.checkpoints.get(checkpoint.parent, {}, { signal }).catch((error: unknown) => {
      if (isCairnError(error, "NOT_FOUND")) return null;
      throw error;
    });
  });
  const parent = loadedParent === undefined ? parentLoad.value : loadedParent;
  const parentContents: ParentContents = parent
    ? contentsOf(cairn, parent)
    : checkpoint.parent === null
      ? "none"
      : "unknown";
  const ownForks = forks.filter((fork) => fork.forkedFrom?.checkpoint === checkpoint.id);
  const errors = errorSummary(checkpoint.metadata);

  if (address.from) return <Compare checkpoint={checkpoint} from={address.from} address={address} />;
  return (
    <>
      <div class="checkpoint-header">
        <div class="header-row">
          <div class="checkpoint-title">
            <h2>
              <span class="sequence">#{checkpoint.sequence}</span> {titleOf(checkpoint)}
            </h2>
            <CheckpointBadges checkpoint={checkpoint} isHead={checkpoint.id === session.head} />
          </div>
          <CheckpointActions
            checkpoint={checkpoint}
            parent={parent ?? undefined}
            timeline={timeline}
            address={address}
          />
        </div>
        <div class="header-row">
          <div class="facts">
            <RelativeTime time={checkpoint.createdAt} />
            <span>{formatBytes(checkpoint.size)}</span>
            {parent && (
              <span>
                follows <a href={hrefOf({ ...address, session: parent.session, at: parent.id })}>#{parent.sequence}</a>
              </span>
            )}
            {parent === null && checkpoint.parent !== null && <span>its parent is gone</span>}
            {checkpoint.expiresAt && (
              <span>
                expires <RelativeTime time={checkpoint.expiresAt} />
              </span>
            )}
            {ownForks.slice(0, MAX_FORKS_NAMED).map((fork) => (
              <span key={fork.id}>
                forked as <SessionLink session={fork.id} />
              </span>
            ))}
            {ownForks.length > MAX_FORKS_NAMED && <span>and {ownForks.length - MAX_FORKS_NAMED} more</span>}
          </div>
          <CopyLine text={resumeCommand(checkpoint)} what="command that resumes here" />
        </div>
        {errors && <p class="error">Errors in this step: {errors}</p>}
        {checkpoint.notes && <p class="notes">{printable(oneLine(checkpoint.notes, 300))}</p>}
      </div>
      <Loaded load={{ ...parentLoad, value: parent }} what="the checkpoint">
        {() => (
          <Tabs
            contents={contentsOf(cairn, checkpoint)}
            parent={parentContents}
            address={address}
            details={<DetailsTab checkpoint={checkpoint} />}
          />
        )}
      </Loaded>
    </>
  );
}
