import { GEMINI_CLI } from "./drivers/gemini.js";
import { testAgent } from "./scenario.js";

testAgent(GEMINI_CLI);
