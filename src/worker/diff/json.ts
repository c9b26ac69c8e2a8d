import { type ChangeKind, DIFF_LIMITS, type ValueChange } from "../../protocol/diff.js";
import {
  BACKSLASH,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  isSpace,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
} from "../platform/json-scan.js";
import { align, pairUp } from "./align.js";
import { type Budget, ChangeList, Cut } from "./budget.js";
import { excerpt } from "./bytes.js";

/*
 * Compares two JSON texts as bytes, which the caller has checked to be valid. Only keys are parsed. So numbers keep
 * their digits, a key such as `__proto__` is not special, and memory does not grow with the number of values.
 */

type Path = ValueChange["path"];

/** The steps of the budget that one member of an object or an array costs, besides its bytes. */
const MEMBER_STEPS = 100;
const MAX_MEMBERS = 2 * DIFF_LIMITS.items;
/** Strings up to this long are equal if they differ only in their escapes. Longer ones must match byte for byte. */
const UNESCAPED_BYTES = 65_536;

export function kindOf(before: unknown, after: unknown): ChangeKind {
  return before === undefined ? "added" : after === undefined ? "removed" : "changed";
}

function trim(bytes: Buffer, from = 0, to = bytes.length): Buffer {
  let [start, end] = [from, to];
  while (start < end && isSpace(bytes[start])) start++;
  while (end > start && isSpace(bytes[end - 1])) end--;
  return bytes.subarray(start, end);
}

/** An array's items, or an object's keys and values in turn. */
function* childrenOf(container: Buffer): Generator<Buffer, undefined> {
  const last = container.length - 1;
  let start = 1;
  for (let at = 1, depth = 0; at < last; at++) {
    const byte = container[at];
    if (byte === QUOTE) {
      for (at++; container[at] !== QUOTE; at++) if (container[at] === BACKSLASH) at++;
    } else if (byte === OPEN_ARRAY || byte === OPEN_OBJECT) depth++;
    else if (byte === CLOSE_ARRAY || byte === CLOSE_OBJECT) depth--;
    else if (depth === 0 && (byte === COMMA || byte === COLON)) {
      yield trim(container, start, at);
      start = at + 1;
    }
  }
  const final = trim(container, start, last);
  if (final.length > 0) yield final;
}

function sameString(a: Buffer, b: Buffer): boolean {
  if (a[0] !== QUOTE || b[0] !== QUOTE || Math.max(a.length, b.length) > UNESCAPED_BYTES) return false;
  return JSON.parse(a.toString()) === JSON.parse(b.toString());
}

class JsonComparison {
  /** How many members are in memory, for the containers on the path being compared. */
  private inMemory = 0;
  private readonly list: ChangeList<ValueChange>;

  constructor(list: ChangeList<ValueChange>) {
    this.list = list;
  }

  compare(path: Path, before: Buffer | undefined, after: Buffer | undefined): void {
    if (before && after) {
      if (before.equals(after) || sameString(before, after)) return;
      if (before[0] === after[0] && (before[0] === OPEN_OBJECT || before[0] === OPEN_ARRAY)) {
        this.list.budget.work(before.length + after.length);
        const { inMemory } = this;
        const compared =
          before[0] === OPEN_OBJECT ? this.objects(path, before, after) : this.arrays(path, before, after);
        this.inMemory = inMemory;
        if (compared) return;
        this.list.cut ??= `A value with more than ${MAX_MEMBERS} members to compare is shown as one change.`;
      }
    }
    if (!this.list.add(() => describe(path, before, after))) throw new Cut(this.list.cut);
  }

  /** Compares two objects key by key. Like `arrays`, returns false if they have too many members to keep in memory. */
  private objects(path: Path, before: Buffer, after: Buffer): boolean {
    const a = this.members(before);
    const b = a && this.members(after);
    if (!a || !b) return false;
    for (const [key, value] of a) this.compare([...path, key], value, b.get(key));
    for (const [key, value] of b) if (!a.has(key)) this.compare([...path, key], undefined, value);
    return true;
  }

  /** Of a key that comes twice, the last value counts, as in `JSON.parse`. */
  private members(object: Buffer): Map<string, Buffer> | undefined {
    const members = new Map<string, Buffer>();
    const children = childrenOf(object);
    for (const key of children) {
      if (!this.countMember()) return undefined;
      members.set(JSON.parse(key.toString()), children.next().value as Buffer);
    }
    return members;
  }

  private arrays(path: Path, before: Buffer, after: Buffer): boolean {
    const [left, right] = [childrenOf(before), childrenOf(after)];
    let [x, y] = [left.next().value, right.next().value];
    let skipped = 0;
    for (; x && y && x.equals(y); skipped++) {
      this.list.budget.work(2 * MEMBER_STEPS);
      [x, y] = [left.next().value, right.next().value];
    }
    const a = this.rest(x, left);
    const b = a && this.rest(y, right);
    if (!a || !b) return false;
    for (const edit of align(a, b, this.list)) {
      for (const [i, j] of pairUp(edit, a, b)) this.compare([...path, skipped + (j ?? i ?? 0)], a[i ?? -1], b[j ?? -1]);
    }
    return true;
  }

  private rest(first: Buffer | undefined, others: Iterator<Buffer, undefined>): Buffer[] | undefined {
    const items: Buffer[] = [];
    for (let item = first; item; item = others.next().value) {
      if (!this.countMember()) return undefined;
      items.push(item);
    }
    return items;
  }

  private countMember(): boolean {
    this.list.budget.work(MEMBER_STEPS);
    return ++this.inMemory <= MAX_MEMBERS;
  }
}

function describe(path: Path, before: Buffer | undefined, after: Buffer | undefined): ValueChange {
  const [a, b] = [before && excerpt(before, after), after && excerpt(after, before)];
  const most = DIFF_LIMITS.excerptCharacters;
  const shown = path.map((key) => (typeof key === "string" && key.length > most ? `${key.slice(0, most - 1)}…` : key));
  const shortened = a?.shortened || b?.shortened || shown.some((key, index) => key !== path[index]) || undefined;
  return { change: kindOf(before, after), path: shown, before: a?.text, after: b?.text, shortened };
}

/** Lists what differs between two JSON texts. Either may be missing. */
export function diffJson(
  before: Buffer | undefined,
  after: Buffer | undefined,
  list: ChangeList<ValueChange>,
): ChangeList<ValueChange> {
  return list.fill(() => new JsonComparison(list).compare([], before && trim(before), after && trim(after)));
}

/** Whether `diffJson` would find no change. It stops at the first, and takes no room in the answer. */
export function sameJson(before: Buffer, after: Buffer, budget: Budget): boolean {
  return diffJson(before, after, new ChangeList(budget, 0)).cut === undefined;
}
