import { Cairn, type CairnOptions } from "../../client/index.js";
import { nodeHttpFetch } from "./fetch.js";

/** Few retries, because a person is waiting: a server that is down should be reported within a few seconds. */
const RETRIES = 3;

export function newClient(options: CairnOptions): Cairn {
  return new Cairn({ retries: RETRIES, fetch: nodeHttpFetch, ...options });
}
