import { OPENCODE } from "./drivers/opencode.js";
import { testAgent } from "./scenario.js";

testAgent(OPENCODE);
