import { isMsgpackType, typeOfPart } from "../../formats/langgraph/parts.js";
import { decodeValue } from "../../formats/langgraph/values.js";
import { stringifyExact } from "../../formats/text/exact-numbers.js";
import { DIFF_LIMITS, type PartDiff } from "../../protocol/diff.js";
import { describeBytes } from "../../protocol/limits.js";
import type { StoredPart } from "../model/stored-parts.js";
import { type Budget, ChangeList, Cut } from "./budget.js";
import { diffJson } from "./json.js";
import type { Pair, Side } from "./pair.js";

/** How many bytes of memory a byte of MessagePack may take, once it is decoded and written as JSON. */
const GROWTH = 8;

export function areMsgpack(...sides: (StoredPart | undefined)[]): boolean {
  return sides.every((part) => !part || isMsgpackType(part.contentType));
}

/** Compares MessagePack as the JSON that it decodes to. What cannot be decoded is binary. */
export function diffMsgpack(
  pair: Pair,
  budget: Budget,
  limit: number,
): Promise<Pick<PartDiff, "format" | "changes" | "cut">> {
  const sides = [pair.before, pair.after];
  if (sides.some(({ size }) => size > DIFF_LIMITS.msgpackBytes))
    throw new Cut(`MessagePack of over ${describeBytes(DIFF_LIMITS.msgpackBytes)} is not compared.`);
  const asJson = async (side: Side): Promise<Buffer | undefined> => {
    if (!side.part) return undefined;
    budget.work(GROWTH * side.size);
    const value = decodeValue(typeOfPart(side.part.contentType), await side.read(0, side.size), 2 * DIFF_LIMITS.items);
    return value === undefined ? undefined : Buffer.from(stringifyExact(value, 0) ?? "null");
  };
  return pair.withMemory(GROWTH * (pair.before.size + pair.after.size), async () => {
    const [before, after] = [await asJson(pair.before), await asJson(pair.after)];
    if ((pair.before.part && !before) || (pair.after.part && !after)) return { format: "binary" };
    const { items, cut } = diffJson(before, after, new ChangeList(budget, limit));
    return { format: "json", changes: items, cut };
  });
}
