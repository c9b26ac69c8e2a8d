import { z } from "zod";
import { Name } from "../../protocol/values.js";

/** An id of any shape that names nothing is a 404, not a 400. */
export const IdParams = z.object({ id: z.string() });
export const SessionParams = z.object({ session: Name });
