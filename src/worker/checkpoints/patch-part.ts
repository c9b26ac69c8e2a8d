import { MsgpackError } from "../../formats/langgraph/msgpack.js";
import { patchMsgpack } from "../../formats/langgraph/msgpack-patch.js";
import { isMsgpackType, MSGPACK_TYPE } from "../../formats/langgraph/parts.js";
import { isJsonType } from "../../formats/text/content-type.js";
import { concatBytes } from "../../protocol/delta.js";
import { ApiError, quote } from "../../protocol/errors.js";
import type { StoredPart } from "../model/stored-parts.js";
import { withoutByteOrderMark } from "../platform/bytes.js";
import { mergePatch } from "./merge-patch.js";

function refusal(name: string, reason: string, isChannel: boolean): ApiError {
  return new ApiError("BAD_REQUEST", `The part ${quote(name)} cannot be patched: ${reason}`, {
    hint: isChannel
      ? "Fork without this patch, and then change the channel with LangGraph's update_state (updateState)."
      : "Send the part whole, in parts.",
  });
}

/** Applies a fork's patch to a part of JSON or MessagePack. `isChannel` if the checkpoint is LangGraph's. */
export function patchPart(
  { name, contentType }: StoredPart,
  bytes: Uint8Array,
  patch: unknown,
  isChannel: boolean,
): { bytes: Uint8Array; contentType: string } {
  if (isMsgpackType(contentType)) {
    try {
      return { bytes: patchMsgpack(bytes, patch), contentType: MSGPACK_TYPE };
    } catch (error) {
      throw error instanceof MsgpackError ? refusal(name, error.message, isChannel) : error;
    }
  }
  if (isChannel && !isJsonType(contentType))
    throw refusal(
      name,
      "it is a channel that is stored as its writes, or that only the graph's serialiser reads",
      true,
    );
  return { bytes: concatBytes(mergePatch(withoutByteOrderMark(bytes), patch, `The part ${quote(name)}`)), contentType };
}
