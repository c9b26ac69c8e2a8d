import { readRunPosition } from "../../formats/langgraph/header.js";
import { HEADER } from "../../formats/langgraph/parts.js";
import { decodeRecords, isWrite } from "../../formats/langgraph/records.js";
import { readRun, writesToRead } from "../../formats/langgraph/tasks.js";
import { type CheckpointContents, partOf } from "../data/contents.js";
import type { Step } from "../data/step.js";

/** A share gives the rest of its checkpoint's moment as more parts. Only the other checkpoints have `parts` there. */
const IN_MOMENT = /^moment\/(\d+)\/(parts|attachments)\/(.*)$/s;

/** What runs next from a shared LangGraph checkpoint, and what stopped there. It is empty for any other. */
export async function readSharedStep(contents: CheckpointContents, signal: AbortSignal): Promise<Step> {
  const header = partOf(contents, HEADER);
  const position = header && readRunPosition(header.contentType, await contents.read(HEADER, { signal }));
  if (!position) return {};
  const inMoment = Object.entries(contents.parts).map(([path, part]) => {
    const [, sequence, kind, name = ""] = IN_MOMENT.exec(path) ?? [];
    return { ...part, path, sequence, kind, name };
  });
  const others = new Set(inMoment.filter(({ kind }) => kind === "parts").map(({ sequence }) => sequence));
  const own = inMoment.filter(({ kind, sequence }) => kind === "attachments" && !others.has(sequence));
  const records = await Promise.all(writesToRead(own).map(({ path }) => contents.read(path, { signal })));
  const writes = records.flatMap(decodeRecords).filter(isWrite);
  return { run: readRun(position, own, writes) };
}
