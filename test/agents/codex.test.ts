import { CODEX } from "./drivers/codex.js";
import { testAgent } from "./scenario.js";

testAgent(CODEX);
