import { deltaChannelHistoryTests, validate } from "@langchain/langgraph-checkpoint-validation";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { useOwners } from "../helpers.js";

const { connect } = useOwners();
const initializer = { checkpointerName: "CairnSaver", createCheckpointer: async () => new CairnSaver(await connect()) };

validate(initializer);
deltaChannelHistoryTests(initializer);
