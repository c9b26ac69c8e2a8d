import { z } from "zod";
import { Diff, DiffQuery } from "../../protocol/diff.js";
import { diffCheckpoints } from "../diff/diff.js";
import { type Route, route } from "../http/route.js";
import { IdParams } from "./params.js";

export const diffRoutes: Route[] = [
  route({
    method: "get",
    path: "/v1/checkpoints/{id}/diff/{other}",
    tag: "Checkpoints",
    summary: "Compare two checkpoints",
    description:
      "What it takes to get from `id` to `other`, in any sessions. The answer is bounded, and says if it is cut.",
    auth: ["read"],
    params: IdParams.extend({ other: z.string() }),
    query: DiffQuery,
    responses: { 200: { description: "What differs", schema: Diff } },
    errors: ["DATA_CORRUPT"],
    handle: ({ context, access, params, query }) => diffCheckpoints(context, access, params, query),
  }),
];
