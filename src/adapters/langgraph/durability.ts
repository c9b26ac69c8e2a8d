import type { RunnableConfig } from "@langchain/core/runnables";

/** When a run saves: as its options say, in the new form or the old, or else as the graph that called it does. */
export function durabilityOf(config: RunnableConfig & { durability?: string; checkpointDuring?: boolean }): string {
  const { durability, checkpointDuring, configurable } = config;
  if (typeof checkpointDuring === "boolean") return checkpointDuring ? "async" : "exit";
  return durability ?? configurable?.__pregel_durability ?? "async";
}
