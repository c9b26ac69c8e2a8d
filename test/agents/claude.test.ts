import { CLAUDE } from "./drivers/claude.js";
import { testAgent } from "./scenario.js";

testAgent(CLAUDE);
