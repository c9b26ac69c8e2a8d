import { z } from "zod";
import { Name } from "../../protocol/values.js";

/** Any text is accepted as an id, so a malformed one gets the same 404 as one that does not exist. */
export const IdParams = z.object({ id: z.string() });
export const SessionParams = z.object({ session: Name });
