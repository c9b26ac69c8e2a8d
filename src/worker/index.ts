import { createWorker } from "./app.js";
import { realPlatform } from "./platform/platform.js";

export default createWorker(realPlatform);
