import type { CairnOptions } from "../../client/index.js";
import { Cairn } from "../../client/index.js";
import { nodeHttpFetch } from "./fetch.js";

/** A person is waiting, so a server that is down is reported within a few seconds. */
const RETRIES = 3;

export function newClient(options: CairnOptions): Cairn {
  return new Cairn({ retries: RETRIES, fetch: nodeHttpFetch, ...options });
}
