export { Recent } from "../../client/recent.js";
