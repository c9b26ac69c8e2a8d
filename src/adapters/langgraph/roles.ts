import type { RunnableConfig } from "@langchain/core/runnables";
import type { CheckpointMetadata } from "@langchain/langgraph-checkpoint";
import type { SaveRequest } from "../../client/index.js";
import { type Place, toName } from "./names.js";

/** In a subgraph's namespace, this comes before the id of the task that called it. */
const BEFORE_TASK_ID = ":";
/** While this is set in a subgraph's config, the subgraph goes on from its checkpoint and ignores its input. */
const RESUMING = "__pregel_resuming";

/**
 * Tells the server how a checkpoint takes part in its thread's moments. A subgraph gets a new namespace for each call,
 * unless it was compiled with `checkpointer: true`: it then keeps its state, and is a companion.
 */
export function roleOf(
  { namespace }: Place,
  parentKey: string | undefined,
  metadata: CheckpointMetadata | undefined,
): Pick<SaveRequest, "role" | "caller" | "asOf"> {
  if (namespace === "") {
    // LangGraph replays an edit or a copy with the subgraphs' state from before its parent.
    const isEdit = metadata?.source === "update" || metadata?.source === "fork";
    return { role: "main", asOf: isEdit ? parentKey : undefined };
  }
  const [, nearest] = Object.entries(metadata?.parents ?? {}).sort(([a], [b]) => b.length - a.length)[0] ?? [];
  const caller = typeof nearest === "string" ? toName(nearest) : undefined;
  return { role: caller !== undefined && namespace.includes(BEFORE_TASK_ID) ? "call" : "companion", caller };
}

/** The key of the root graph's checkpoint from which a subgraph is being called. */
export function rootKeyOf({ configurable }: RunnableConfig): string | undefined {
  const id: unknown = configurable?.checkpoint_map?.[""];
  return typeof id === "string" ? toName(id) : undefined;
}

/**
 * Makes a subgraph take its input, as LangGraph does when it replays a step itself. After a fork or a restore, LangGraph
 * believes that it is resuming, and would take the end of the subgraph's last call for the result of this one.
 */
export function callAfresh({ configurable }: RunnableConfig): void {
  delete configurable?.[RESUMING];
}
