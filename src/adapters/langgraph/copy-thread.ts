import type {
  ChannelVersions,
  CheckpointTuple,
  DeltaChannelHistory,
  PendingWrite,
} from "@langchain/langgraph-checkpoint";
import { difference, historyDifference, same, type WriteGroup, workDone, writeGroupsOf } from "./copy-compare.js";
import { type AnySaver, configAt, type Link, linkOf, linksOldestFirst, nameOf, parentNameOf } from "./copy-links.js";
import { replayedChannels } from "./layout.js";
import { NULL_TASK } from "./status.js";

/** Cairn takes a thread's status from the last of these that it is given, so a waiting thread stays `waiting`. */
const LAST_KINDS = ["__error__", "__interrupt__"];
const STAND_IN_TASK = "00000000-0000-0000-0000-000000000001";

/** This thread cannot be copied, but others may be. */
export class ThreadNotCopied extends Error {}

/**
 * Copies one thread, oldest checkpoint first, and reads each checkpoint back before it goes on to the next. So an
 * interrupted copy leaves the start of the thread, and the next copy goes on from there.
 */
export class ThreadCopy {
  private readonly source: AnySaver;
  private readonly target: AnySaver;
  /** The checkpoints that the target has. */
  private readonly stored = new Set<string>();
  /** For each checkpoint that has been read, the versions of the channels that have a value. */
  private readonly versions = new Map<string, Map<string, unknown>>();

  constructor(source: AnySaver, target: AnySaver) {
    this.source = source;
    this.target = target;
  }

  /** Returns false if the thread has gone on in the target since an earlier copy. It is then left as it is. */
  async run(thread: string, onStored: () => void): Promise<boolean> {
    const links = await linksOldestFirst(this.source, thread);
    if (links.length === 0) throw new ThreadNotCopied("The source has no such thread");
    const inTarget = await linksOldestFirst(this.target, thread);
    for (const link of inTarget) this.stored.add(nameOf(link));
    const isStored = (link: Link): boolean => this.stored.has(nameOf(link));
    // What the target lacks before the last step that it has, it has since pruned or let expire.
    const lastStep = links.map((link) => isStored(link) && link.namespace === "").lastIndexOf(true);
    const missing = links.filter((link, index) => index > lastStep && !isStored(link));
    const present = links.filter(isStored);

    const known = new Set([...links.map(nameOf), ...links.map(parentNameOf)]);
    const newestShared = present.at(-1)?.id ?? "";
    let isAhead = inTarget.some((link) => link.id > newestShared && !known.has(nameOf(link)));
    for (const link of present) isAhead ||= !(await this.update(link));
    if (isAhead && missing.length > 0) {
      throw new ThreadNotCopied("The source and the target each have steps that the other lacks");
    }
    if (isAhead) return false;

    for (const link of missing) {
      await this.add(link);
      onStored();
    }
    const lastOfEach = new Map([...present, ...missing].map((link) => [link.namespace, link]));
    for (const link of lastOfEach.values()) {
      const original = await this.read(link);
      refuse(
        link,
        historyDifference(await historiesOf(this.source, original), await historiesOf(this.target, original)),
      );
    }
    if ((await latestId(this.source, thread)) !== (await latestId(this.target, thread))) {
      throw new ThreadNotCopied("Its latest checkpoint differs in the target. Was it running during the copy?");
    }
    return true;
  }

  /** Gives a checkpoint of the target the writes that it has gained. Returns false if it has more there. */
  private async update(link: Link): Promise<boolean> {
    const original = await this.read(link);
    let copied = await this.target.getTuple(configAt(link, link.id));
    if (copied && workDone(copied) > workDone(original)) return false;
    if (copied && (await this.putWrites(original, copied)))
      copied = await this.target.getTuple(configAt(link, link.id));
    this.check(original, copied);
    return true;
  }

  private async add(link: Link): Promise<void> {
    const original = await this.read(link);
    if (link.parent && !this.stored.has(parentNameOf(link))) await this.standInForParent(original);
    const hasParent = this.stored.has(parentNameOf(link));
    const before = (hasParent && this.versions.get(parentNameOf(link))) || new Map();
    const { checkpoint, metadata = { source: "loop", step: -1, parents: {} } } = original;
    const newVersions = Object.entries(checkpoint.channel_versions).filter(
      ([channel, version]) =>
        before.get(channel) !== version && (Object.hasOwn(checkpoint.channel_values, channel) || before.has(channel)),
    );
    // Cairn takes a thread's labels from the config's metadata.
    const config = { ...configAt(link, hasParent ? link.parent : undefined), metadata: { ...metadata } };
    await this.target.put(config, checkpoint, metadata, Object.fromEntries(newVersions));
    this.stored.add(nameOf(link));
    await this.putWrites(original, undefined);
    this.check({ ...original, metadata }, await this.target.getTuple(configAt(link, link.id)));
  }

  /** Stores the writes that `copied` lacks, and returns whether there were any. */
  private async putWrites(original: CheckpointTuple, copied: CheckpointTuple | undefined): Promise<boolean> {
    const [link, wanted, stored] = [linkOf(original), writeGroupsOf(original), writeGroupsOf(copied)];
    const paths = pathsFor(wanted, stored);
    const groups = [...wanted]
      .flatMap(([name, group]) => (same(group, stored.get(name)) ? [] : [group]))
      .sort((a, b) => LAST_KINDS.indexOf(a.kind) - LAST_KINDS.indexOf(b.kind));
    for (const { task, writes } of groups) {
      await this.target.putWrites(configAt(link, link.id), writes, task, paths.get(task) ?? "");
    }
    return groups.length > 0;
  }

  /**
   * Stores a checkpoint under the id of a parent that is gone, if the child's delta channels need one. In Cairn a
   * checkpoint has those channels' whole history. Other savers rebuild it from the ancestors.
   */
  private async standInForParent(child: CheckpointTuple): Promise<void> {
    const link = linkOf(child);
    const histories = Object.entries(await historiesOf(this.source, child));
    const seeds = histories.filter(([, { seed }]) => seed !== undefined);
    const writes = histories.flatMap(([channel, { writes }]) =>
      writes.map((write): PendingWrite => [channel, write[2]]),
    );
    if (!link.parent || seeds.length + writes.length === 0) return;
    // A real version is 1 or more, and the target may store values by version.
    const versions: ChannelVersions = Object.fromEntries(seeds.map(([channel]) => [channel, Math.random()]));
    const checkpoint = {
      ...child.checkpoint,
      id: link.parent,
      channel_values: Object.fromEntries(seeds.map(([channel, { seed }]) => [channel, seed])),
      channel_versions: versions,
      versions_seen: {},
    };
    const { step = 0, parents = {} } = child.metadata ?? {};
    await this.target.putWrites(configAt(link, link.parent), writes, STAND_IN_TASK);
    await this.target.put(
      configAt(link, undefined),
      checkpoint,
      { source: "update", step: step - 1, parents },
      versions,
    );
    this.stored.add(parentNameOf(link));
  }

  private async read(link: Link): Promise<CheckpointTuple> {
    const tuple = await this.source.getTuple(configAt(link, link.id));
    if (!tuple) throw new ThreadNotCopied(`The checkpoint ${link.id} left the source during the copy`);
    const { channel_values, channel_versions } = tuple.checkpoint;
    this.versions.set(nameOf(link), new Map(Object.keys(channel_values).map((name) => [name, channel_versions[name]])));
    return tuple;
  }

  private check(original: CheckpointTuple, copied: CheckpointTuple | undefined): void {
    const link = linkOf(original);
    if (!copied) throw new ThreadNotCopied(`The target does not give back the checkpoint ${link.id}`);
    const hasOtherParent = this.stored.has(parentNameOf(link)) && linkOf(copied).parent !== link.parent;
    refuse(link, hasOtherParent ? "its parent" : difference(original, copied));
  }
}

/**
 * No saver gives back a task's path, but each lists writes in the order of the paths. These keep that order.
 *
 * The tasks that the target already has may have real paths there, which start with `~`, or paths from an earlier copy.
 * So the tasks before those get a path that sorts before either kind, and the tasks after them one after.
 */
function pathsFor(wanted: Map<string, WriteGroup>, stored: Map<string, WriteGroup>): Map<string, string> {
  const tasks = [...wanted].filter(([, { task, kind }]) => kind === "" && task !== NULL_TASK);
  const ranks = tasks.flatMap(([name], rank) => (stored.has(name) ? [rank] : []));
  const [first, last] = [ranks[0] ?? 0, ranks.at(-1) ?? tasks.length];
  const startOf = (rank: number): string => (rank < first ? "!" : rank > last ? "~~~" : "");
  return new Map(tasks.map(([, { task }], rank) => [task, startOf(rank) + String(rank).padStart(8, "0")]));
}

/** What a checkpoint's delta channels are rebuilt from. */
async function historiesOf(saver: AnySaver, tuple: CheckpointTuple): Promise<Record<string, DeltaChannelHistory>> {
  const link = linkOf(tuple);
  const channels = replayedChannels(tuple.checkpoint, tuple.metadata);
  return saver.getDeltaChannelHistory({ config: configAt(link, link.id), channels });
}

async function latestId(saver: AnySaver, thread_id: string): Promise<string | undefined> {
  return (await saver.getTuple({ configurable: { thread_id, checkpoint_ns: "" } }))?.checkpoint.id;
}

function refuse({ id }: Link, differing: string | undefined): void {
  if (differing) throw new ThreadNotCopied(`The target's checkpoint ${id} differs from the source's in ${differing}`);
}
