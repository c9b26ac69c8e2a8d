import { givenFields } from "../../client/base/options.js";
import type { Cairn, Checkpoint, CheckpointListParams } from "../../client/index.js";
import { pathWithin } from "./disk.js";
import { CliError, undefinedOn } from "./errors.js";

const ID_OR_PREFIX = /^[\w-]{1,64}$/;
const SHORT_ID_CHARACTERS = 12;
/** How many checkpoints of one name are compared, newest first. */
const MOST_NAMESAKES = 1000;

/** The start of an id, as tables show it. Commands accept it as a REF. */
export const shortId = (id: string): string => id.slice(0, SHORT_ID_CHARACTERS);

/** Names a checkpoint in a message, as `misty-ridge-42 (#7, ID)`. */
export function describeCheckpoint({ name, sequence, id }: Checkpoint): string {
  return name === null ? `#${sequence} (${id})` : `${name} (#${sequence}, ${id})`;
}

/** What a hook's name becomes in a conversation that is not the session's first: `turn-1@9c1e4b`. */
export const nameInConversation = (name: string, conversation: string): string => `${name}@${conversation.slice(-6)}`;

/** The folder that a REF was typed in. Several projects and conversations can share a session. */
export interface FolderScope {
  folder: string;
  /** The session of the folder's conversation. */
  session?: string;
  /** The ids of the folder's conversations in the selected session, the current one first. */
  conversations: string[];
  /** Set if the command is about the first of `conversations`, and not about the folder. */
  isOfConversation?: boolean;
  /** The other folders of this machine that `cairn save` saves to the session. */
  otherFolders: string[];
}

export interface ResolveOptions {
  scope?: FolderScope;
  /** For a command that cannot be undone. It refuses a short start of an id, and any REF with a second meaning. */
  exact?: boolean;
  /** Called if `latest` passes over the head. */
  onOtherHead?: (head: Checkpoint) => void;
}

function conversationOf({ metadata }: Checkpoint): string | undefined {
  return typeof metadata.agentSessionId === "string" ? metadata.agentSessionId : undefined;
}

/** Whether the folder has a conversation in the session, and the checkpoint is another conversation's or folder's. */
export function isOutOfScope(checkpoint: Checkpoint, scope: FolderScope | undefined): boolean {
  if (!scope?.conversations.length) return false;
  const id = conversationOf(checkpoint);
  if (id !== undefined) return !scope.conversations.includes(id);
  const { volumes } = checkpoint;
  return volumes.length > 0 && volumes.every(({ mountPath }) => scope.otherFolders.includes(mountPath));
}

/**
 * Finds the checkpoint that a REF, as a user types it, names. With a session, it tries `latest`, a sequence number, and
 * a name, in this order. Then it tries the REF as an id, or as the start of exactly one id.
 */
export async function resolveRef(
  cairn: Cairn,
  ref: string,
  session: string | undefined,
  options: ResolveOptions = {},
): Promise<Checkpoint> {
  if (ref === "") throw new CliError("USAGE", "The checkpoint's REF is empty");
  const sequence = /^#?(\d{1,15})$/.exec(ref)?.[1];
  if (session !== undefined) {
    if (ref === "latest") return findLatest(cairn, session, options);
    const [numbered] = sequence ? await find(cairn, { session, sequence: Number(sequence) }, 1) : [];
    if (numbered && (!options.exact || ref.startsWith("#"))) return numbered;
    const named = await findNamed(cairn, session, ref, options.exact ? undefined : options.scope);
    const matches = numbered ? [numbered, ...named.filter(({ id }) => id !== numbered.id)] : named;
    if (options.exact && matches.length > 1) throw ambiguous(ref, matches);
    const found = numbered ?? chooseNamed(ref, named, options.scope);
    if (found) return found;
  }
  // A short number is not tried as the start of an id: if that sequence number was deleted, it could match another
  // checkpoint.
  if (ID_OR_PREFIX.test(ref) && !(sequence && ref.length < SHORT_ID_CHARACTERS)) {
    const found = await findById(cairn, ref, session, options);
    if (found) return found;
  }
  if (session !== undefined) {
    throw new CliError("NOT_FOUND", `There is no checkpoint "${ref}" in session "${session}"`, "See `cairn list`.");
  }
  const hint = "A name, a sequence number or `latest` needs --session, or CAIRN_SESSION.";
  throw new CliError("NOT_FOUND", `There is no checkpoint with the id "${ref}"`, hint);
}

async function find(cairn: Cairn, query: CheckpointListParams, most: number): Promise<Checkpoint[]> {
  const list = cairn.checkpoints.list(givenFields({ ...query, limit: Math.min(most, 100) }));
  return (await undefinedOn(list.toArray(most), "NOT_FOUND")) ?? [];
}

/** If the name is not that of one of the scope's checkpoints, `turn-1` stands for the current conversation's. */
async function findNamed(cairn: Cairn, session: string, name: string, scope?: FolderScope): Promise<Checkpoint[]> {
  const named = await find(cairn, { session, name }, MOST_NAMESAKES);
  const [current] = scope?.conversations ?? [];
  const isMeant = (one: Checkpoint): boolean =>
    scope?.isOfConversation ? conversationOf(one) === current : !isOutOfScope(one, scope);
  if (current === undefined || named.some(isMeant)) return named;
  const own = await find(cairn, { session, name: nameInConversation(name, current) }, 1);
  return own.length > 0 ? own : named;
}

function ambiguous(ref: string, matches: Checkpoint[]): CliError {
  const some = matches.slice(0, 5).map(describeCheckpoint).join(", ");
  return new CliError("USAGE", `"${ref}" is ambiguous: it could mean ${some}`, "Give the id, or the number as '#N'.");
}

/** The head. If that is another conversation's, the newest checkpoint of the folder's own, if it has any. */
async function findLatest(cairn: Cairn, session: string, options: ResolveOptions): Promise<Checkpoint> {
  const head = await cairn.sessions.latest(session);
  for (const agentSessionId of isOutOfScope(head, options.scope) ? (options.scope?.conversations ?? []) : []) {
    const [own] = await find(cairn, { session, namespace: "", metadata: { agentSessionId } }, 1);
    if (!own) continue;
    if (options.exact) throw ambiguous("latest", [head, own]);
    options.onOtherHead?.(head);
    return own;
  }
  return head;
}

/**
 * Chooses among the checkpoints of one name, which come newest first. It takes those of the folder's current
 * conversation, else those that were saved from the folder, else all that are no other conversation's. These must have
 * one origin, and the newest is then the answer.
 */
function chooseNamed(ref: string, named: Checkpoint[], scope: FolderScope | undefined): Checkpoint | undefined {
  const [newest] = named;
  if (!newest) return undefined;
  const inScope = named.filter((one) => !isOutOfScope(one, scope));
  const isOfFolder = (one: Checkpoint): boolean =>
    conversationOf(one) === undefined
      ? one.volumes.some(({ mountPath }) => scope && pathWithin(mountPath, scope.folder) !== undefined)
      : !!scope?.conversations.length;
  const ofFolder = inScope.filter(isOfFolder);
  const ofConversation = ofFolder.filter((one) => [undefined, scope?.conversations[0]].includes(conversationOf(one)));
  const candidates = [ofConversation, ofFolder, inScope].find((some) => some.length > 0);
  if (!candidates) {
    const hint = `If ${describeCheckpoint(newest)} is meant, give its id.`;
    throw new CliError(
      "NOT_FOUND",
      `"${ref}" names a checkpoint of another conversation, and none of this folder's`,
      hint,
    );
  }
  const origins = new Set(candidates.map(originOf).filter(Boolean));
  if (candidates !== ofConversation && origins.size > 1) throw ambiguous(ref, candidates);
  return candidates[0];
}

/** What saved a checkpoint: its conversation, else its folders. It is empty if it has neither. */
const originOf = (checkpoint: Checkpoint): string =>
  conversationOf(checkpoint) ??
  checkpoint.volumes
    .map(({ mountPath }) => mountPath)
    .sort()
    .join("\0");

/** The start of an id is looked for only in the session. A whole id is found anywhere, unless `exact` is set. */
async function findById(
  cairn: Cairn,
  ref: string,
  session: string | undefined,
  { scope, exact }: ResolveOptions,
): Promise<Checkpoint | undefined> {
  const isShort = ref.length < SHORT_ID_CHARACTERS;
  const within = session ?? (isShort ? scope?.session : undefined);
  const [first, second] = await find(cairn, { session: within, idPrefix: ref }, 2);
  if (!first) return isShort || exact ? undefined : undefinedOn(cairn.checkpoints.get(ref), "NOT_FOUND");
  if (second) {
    const hint = `Give more of it: it matches ${first.id} and ${second.id}, at least.`;
    throw new CliError("USAGE", `"${ref}" starts the id of more than one checkpoint`, hint);
  }
  if (exact && isShort) {
    const hint = `If ${describeCheckpoint(first)} is meant, give at least ${SHORT_ID_CHARACTERS} characters of its id.`;
    throw new CliError("USAGE", `"${ref}" is no name, and is too short to be taken for an id here`, hint);
  }
  return first;
}
