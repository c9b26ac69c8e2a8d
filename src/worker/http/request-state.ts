import type { ApiError } from "../../protocol/errors.js";
import type { Authenticator } from "../auth/authenticator.js";
import type { Context } from "../platform/context.js";
import type { RequestBody } from "./body.js";

/** One request while it is being served. The optional fields are filled in on the way, and are logged at the end. */
export interface RequestState {
  context: Context;
  request: Request;
  stream: RequestBody;
  /** The path pattern of the route that matched. */
  route?: string;
  authenticator?: Authenticator;
  error?: ApiError;
}
