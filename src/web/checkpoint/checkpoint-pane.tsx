import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { type Cairn, type Checkpoint, isCairnError } from "../../client/index.js";
import { isLangGraphCheckpoint } from "../../formats/langgraph/parts.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { oneLine } from "../../formats/text/one-line.js";
import { CheckpointActions } from "../actions/checkpoint-actions.js";
import { Compare } from "../compare/compare.js";
import { hasScope, useAccount } from "../data/account.js";
import { contentsOf, type ParentContents } from "../data/contents.js";
import { errorSummary } from "../data/reported-errors.js";
import { resumeCommand } from "../data/resume-command.js";
import { forkLine, invokeLine } from "../data/run-line.js";
import { isUnanswered, isWaitingAt, type Step } from "../data/step.js";
import type { Steps } from "../data/steps.js";
import { findCaller, takesCallersState } from "../data/thread-steps.js";
import { isForkedIn, isHead, type Timeline, type TimelineData } from "../data/timeline.js";
import { hrefOf, type SessionAddress } from "../lib/address.js";
import { printable } from "../lib/printable.js";
import { SELECTION_DELAY_MS, useLoad } from "../lib/use-load.js";
import { CheckpointBadges, titleOf } from "../ui/checkpoint-labels.js";
import { CopyLine } from "../ui/copy-line.js";
import { Loaded } from "../ui/load-states.js";
import { RelativeTime } from "../ui/relative-time.js";
import { SessionLink } from "../ui/session-link.js";
import { DetailsTab } from "./details-tab.js";
import { RunStatus } from "./run-status.js";
import { Tabs } from "./tabs.js";

const MAX_FORKS_NAMED = 5;

interface PaneProps {
  checkpoint: Checkpoint;
  /** Finds a checkpoint among those that the timeline has loaded. It makes no request. */
  find(id: string | null): Checkpoint | undefined;
  timeline: Timeline;
  steps: Steps;
  address: SessionAddress;
}

/** What a checkpoint is compared with. `parent` is null if it has none, or if that is gone or out of the token's reach. */
interface Origins {
  parent: Checkpoint | null;
  caller?: Checkpoint;
}

async function loadOrigins(
  cairn: Cairn,
  checkpoint: Checkpoint,
  parentId: string | null,
  listed: Checkpoint | undefined,
  signal: AbortSignal,
): Promise<Origins> {
  const fetchParent = (id: string): Promise<Checkpoint | null> =>
    cairn.checkpoints.get(id, {}, { signal }).catch((error: unknown) => {
      if (isCairnError(error, "NOT_FOUND", "FORBIDDEN")) return null;
      throw error;
    });
  const parent = listed ?? (parentId === null ? null : await fetchParent(parentId));
  return { parent, caller: await findCaller(cairn, checkpoint, parent, signal) };
}

/** The line that carries on from a checkpoint, if the token may do what it does. */
function RunLine({
  checkpoint,
  data,
  step,
}: {
  checkpoint: Checkpoint;
  data: TimelineData;
  step?: Step;
}): VNode | null {
  const canWrite = hasScope(useAccount(), "write");
  const { session, key, namespace } = checkpoint;
  const stands = isHead(data, checkpoint);
  const isFork = stands && isForkedIn(data, checkpoint);
  const isThread = isLangGraphCheckpoint(checkpoint);
  // A subgraph runs only through the graph that calls it, and from the end of a run nothing runs. Which
  // call goes on is not known until the step has been read.
  if (isThread && (!canWrite || namespace !== "" || !step || step.run?.next.length === 0)) return null;
  const waiting = isWaitingAt(data, checkpoint, step) ? step?.run?.stopped.filter(isUnanswered) : undefined;
  const questions = waiting?.flatMap((task) => task.questions);
  const text = isThread
    ? invokeLine(checkpoint, stands ? { session, questions } : { session, key })
    : (isFork && forkLine(checkpoint, session)) || resumeCommand(checkpoint, canWrite);
  return <CopyLine text={text} what="command that resumes here" label={isFork ? "Run this fork" : undefined} />;
}

export function CheckpointPane({ checkpoint, find, timeline, steps, address: pageAddress }: PaneProps): VNode {
  const { cairn } = useAccount();
  const address = { ...pageAddress, at: checkpoint.id };
  const { data } = timeline;
  useEffect(() => {
    timeline.watched = checkpoint.id;
    const timer = setTimeout(() => steps.show("pane", [checkpoint]), SELECTION_DELAY_MS);
    return () => clearTimeout(timer);
  }, [timeline, steps, checkpoint, data.refreshes]);
  const step = steps.get(checkpoint);
  const isWaiting = isWaitingAt(data, checkpoint, step);

  // A fork's first checkpoint is compared with its source. Usually the timeline has the parent, and no request is needed.
  const isForked = isForkedIn(data, checkpoint);
  const parentId = (isForked && checkpoint.sequence === 1 && data.session.forkedFrom?.checkpoint) || checkpoint.parent;
  const listed = find(parentId);
  const isAtHand = (listed !== undefined || parentId === null) && !takesCallersState(checkpoint, listed ?? null);
  const load = useLoad(isAtHand ? "" : `${checkpoint.id} ${listed?.id}`, async (signal) =>
    isAtHand ? undefined : loadOrigins(cairn, checkpoint, parentId, listed, signal),
  );
  const origins: Origins | undefined = isAtHand ? { parent: listed ?? null } : load.value;
  const parent = origins?.parent;
  const lacksParent: ParentContents = parentId === null && !isForked ? "none" : "unknown";
  const ancestry = {
    list(): Checkpoint[] {
      const line = [checkpoint];
      for (let next = listed; next; next = find(next.parent)) line.push(next);
      return line;
    },
    hrefOf: ({ id }: Checkpoint): string => hrefOf({ ...address, at: id }),
  };
  const ownForks = data.forks.filter((fork) => fork.forkedFrom?.checkpoint === checkpoint.id);
  const errors = errorSummary(checkpoint.metadata);
  const original = find(checkpoint.replayOf ?? null);
  const rootKey = step?.run?.rootKey;
  const root = rootKey && data.checkpoints.find(({ namespace, key }) => namespace === "" && key === rootKey);
  const { maxCount } = data.session.retention;

  if (address.from) return <Compare checkpoint={checkpoint} from={address.from} address={address} steps={steps} />;
  return (
    <>
      <div class="checkpoint-header">
        <div class="header-row">
          <div class="checkpoint-title">
            <h2>
              <span class="sequence">#{checkpoint.sequence}</span> {titleOf(checkpoint, step)}
            </h2>
            <CheckpointBadges
              checkpoint={checkpoint}
              isHead={isHead(data, checkpoint)}
              isWaiting={isWaiting}
              step={step}
            />
          </div>
          <CheckpointActions
            checkpoint={checkpoint}
            parent={parent ?? undefined}
            timeline={timeline}
            steps={steps}
            address={address}
          />
        </div>
        <div class="header-row">
          <div class="facts">
            <RelativeTime time={checkpoint.createdAt} />
            <span>{formatBytes(checkpoint.size)}</span>
            {parent && (
              <span>
                {isForked ? "forked from" : "follows"}{" "}
                <a href={hrefOf({ ...address, session: parent.session, at: parent.id })}>#{parent.sequence}</a>
              </span>
            )}
            {parent === null && checkpoint.parent !== null && <span>its parent is gone or out of reach</span>}
            {root && (
              <span>
                in a subgraph of <a href={hrefOf({ ...address, at: root.id })}>#{root.sequence}</a>
              </span>
            )}
            {original && (
              <span>
                a restored copy of <a href={hrefOf({ ...address, at: original.id })}>#{original.sequence}</a>
              </span>
            )}
            {checkpoint.held && <span>kept for another checkpoint that needs it</span>}
            {checkpoint.expiresAt && (
              <span>
                expires <RelativeTime time={checkpoint.expiresAt} />
                {maxCount !== null && !checkpoint.pinned && " at the latest"}
              </span>
            )}
            {ownForks.slice(0, MAX_FORKS_NAMED).map((fork) => (
              <span key={fork.id}>
                forked as <SessionLink session={fork.id} />
              </span>
            ))}
            {ownForks.length > MAX_FORKS_NAMED && <span>and {ownForks.length - MAX_FORKS_NAMED} more</span>}
          </div>
          <RunLine checkpoint={checkpoint} data={data} step={step} />
        </div>
        {errors && <p class="error">Errors in this step: {errors}</p>}
        {checkpoint.notes && <p class="notes">{printable(oneLine(checkpoint.notes, 300))}</p>}
        {step && isLangGraphCheckpoint(checkpoint) && <RunStatus step={step} isWaiting={isWaiting} />}
      </div>
      <Loaded load={{ ...load, value: origins }} what="the checkpoint">
        {({ caller }) => (
          <Tabs
            contents={contentsOf(cairn, checkpoint)}
            parent={parent ? contentsOf(cairn, parent) : lacksParent}
            caller={caller && contentsOf(cairn, caller)}
            ancestry={ancestry}
            address={address}
            details={<DetailsTab checkpoint={checkpoint} />}
          />
        )}
      </Loaded>
    </>
  );
}
