import type { z } from "zod";
import { type CheckpointFields, faultOfRole } from "../../protocol/checkpoints.js";
import { quote } from "../../protocol/errors.js";
import { encodeFields } from "../model/fields.js";
import { encodeVars } from "../model/vars.js";
import { invalid, requireWithin } from "./errors.js";
import type { Frame } from "./frames.js";
import { importedName, type Job, sessionAt } from "./job.js";
import { AttachmentRecord, CheckpointRecord, FRAME_PARTS, readRecords, SessionRecord } from "./records.js";

/*
 * Turns a frame's records into rows for this database. Each record is counted, and checked against those that came
 * before it.
 */

export type SessionInput = Omit<z.output<typeof SessionRecord>, "vars" | "metadata"> & {
  vars: string;
  metadata: string;
};
/** Its `session` is an id in this database, no longer a number in the archive. The same goes for a checkpoint's. */
export type AttachmentInput = z.output<typeof AttachmentRecord>;
export type CheckpointInput = Omit<z.output<typeof CheckpointRecord>, keyof CheckpointFields> & {
  fields: string;
  vars: string | null;
};

/** The frame's sessions, under the names that they get in this database. */
export function sessionsOf(job: Job, frame: Frame): SessionInput[] {
  const { manifest, sessions } = job.progress;
  let number = sessions.length;
  return readRecords(frame, SessionRecord, (record) => {
    const { name, parent, forkedFrom } = record;
    if (number === manifest.sessions) throw invalid("it has more sessions than its manifest says");
    if (number === 0 && name !== manifest.session) throw invalid("its first session is not the one in its manifest");
    if (number === 0 ? parent !== null : parent === null || parent >= number)
      throw invalid(`the parent of the session ${quote(name)} is not an earlier session`);
    if ((forkedFrom?.number ?? -1) >= number++)
      throw invalid(`the source of the fork ${quote(name)} is not an earlier session`);
    return {
      ...record,
      name: importedName(job, name),
      vars: encodeVars(job.context, job.access.owner, record.vars),
      metadata: JSON.stringify(record.metadata),
    };
  });
}

export function attachmentsOf(job: Job, frame: Frame): AttachmentInput[] {
  return readRecords(frame, AttachmentRecord, (record) => {
    requireWithin("attachments", ++job.progress.attachments);
    return { ...record, session: sessionAt(job, record.session).id };
  });
}

export function checkpointsOf(job: Job, frame: Frame): CheckpointInput[] {
  const { progress } = job;
  let parts = 0;
  return readRecords(frame, CheckpointRecord, (record) => {
    const { name, notes, tags, step, traceId, stateVersion, messageId, metadata, volumes, vars, ...rest } = record;
    const { session: number, sequence, parent } = record;
    const session = sessionAt(job, number);
    const what = `the checkpoint ${quote(record.id)}`;
    if (++progress.checkpoints > progress.manifest.checkpoints)
      throw invalid("it has more checkpoints than its manifest says");
    if ((number - progress.last[0] || sequence - progress.last[1]) <= 0) throw invalid(`${what} is out of order`);
    if (sequence > session.lastSequence) throw invalid(`${what} lies past its session's last sequence`);
    if (parent && parent.sequence >= sequence) throw invalid(`${what} is not newer than its parent`);
    const fault = faultOfRole(record);
    if (fault) throw invalid(`${what} ${fault}`);
    parts += Object.keys(record.parts).length;
    if (parts > FRAME_PARTS) throw invalid(`a frame has more than the limit of ${FRAME_PARTS} parts`);
    progress.last = [number, sequence];
    return {
      ...rest,
      session: session.id,
      fields: encodeFields(job.context, job.access.owner, record),
      vars: vars ? encodeVars(job.context, job.access.owner, vars) : null,
    };
  });
}
