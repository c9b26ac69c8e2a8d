import type { Volume } from "../../protocol/checkpoints.js";
import { DIFF_LIMITS, type Diff, type DiffQuery, type ValueChange } from "../../protocol/diff.js";
import type { Access } from "../auth/access.js";
import { visibleCheckpoint } from "../auth/visible.js";
import { type CheckpointRow, liveCheckpoints } from "../model/checkpoints.js";
import { decodeFields } from "../model/fields.js";
import { parseStoredParts } from "../model/stored-parts.js";
import { decodeVars } from "../model/vars.js";
import type { Context } from "../platform/context.js";
import { stringify } from "../platform/json.js";
import { sql } from "../platform/sql.js";
import { Budget, ChangeList } from "./budget.js";
import { diffJson } from "./json.js";
import { diffParts } from "./parts.js";

/** Keys volumes by name, so that a change of order is no difference. A repeated name gets a number. */
function byName(volumes: Volume[]): Record<string, Volume> {
  const named = new Map<string, Volume>();
  for (const volume of volumes) {
    let key = volume.name;
    for (let count = 2; named.has(key); count++) key = `${volume.name} (${count})`;
    named.set(key, volume);
  }
  return Object.fromEntries(named);
}

/** What is compared of a checkpoint's row. Keys are sorted, so equal values have equal text. */
function textsOf(context: Context, row: CheckpointRow): Record<"fields" | "vars" | "volumes", string> {
  const { volumes, tags, metadata, ...fields } = decodeFields(context, row);
  return {
    fields: stringify({ ...fields, tags: tags ?? [], metadata: metadata ?? {} }, true),
    vars: stringify(decodeVars(context, row), true),
    volumes: stringify(byName(volumes ?? []), true),
  };
}

/** Lists the changes that turn one checkpoint into another. The token must be allowed to read both. */
export async function diffCheckpoints(
  context: Context,
  access: Access,
  ids: { id: string; other: string },
  query: DiffQuery,
): Promise<Diff> {
  const rows = await context.db.read({
    before: liveCheckpoints(context, access.owner, sql`c.id = ${ids.id}`),
    after: liveCheckpoints(context, access.owner, sql`c.id = ${ids.other}`),
  });
  const before = visibleCheckpoint(access, ids.id, rows.before[0]);
  const after = visibleCheckpoint(access, ids.other, rows.after[0]);

  const budget = new Budget(context);
  const [a, b] = [textsOf(context, before), textsOf(context, after)];
  const compare = (name: keyof typeof a): ChangeList<ValueChange> =>
    diffJson(Buffer.from(a[name]), Buffer.from(b[name]), new ChangeList(budget, DIFF_LIMITS.changes));
  const [fields, vars, volumes] = [compare("fields"), compare("vars"), compare("volumes")];
  const reading = { context, owner: access.owner, budget };
  const { parts, unchanged } = await diffParts(
    reading,
    parseStoredParts(before.parts),
    parseStoredParts(after.parts),
    query,
  );
  const place = ({ id, session_name, sequence }: CheckpointRow): Diff["before"] => ({
    id,
    session: session_name,
    sequence,
  });
  return {
    before: place(before),
    after: place(after),
    identical: parts.length === 0 && a.vars === b.vars && a.volumes === b.volumes,
    fields: fields.items,
    vars: vars.items,
    volumes: volumes.items,
    parts,
    unchanged,
    truncated: [fields, vars, volumes, ...parts].some(({ cut }) => cut !== undefined),
  };
}
