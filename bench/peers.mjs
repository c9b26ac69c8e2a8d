// Loaded from this folder and not bundled, so that these come from its own node_modules.
export { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
export { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
export { default as pg } from "pg";
