// The obvious design: each save puts the whole history in R2, and one row in D1. It has no tokens and no checksums.
import type { Worker } from "../src/worker/app.js";
import type { Platform } from "../src/worker/platform/platform.js";
import type { Env } from "../src/worker/platform/settings.js";

const RETENTION = 30 * 86_400_000;

async function query({ DB }: Env, text: string, ...params: unknown[]): Promise<{ id: string }[]> {
  return (await DB.batch<{ id: string }>([DB.prepare(text).bind(...params)]))[0].results;
}

export function createWorker(platform: Platform): Worker {
  return {
    async fetch(request, env) {
      const url = new URL(request.url);
      const session = url.pathname.slice(1);
      if (request.method === "GET") {
        const [{ id }] = await query(
          env,
          "SELECT id FROM copies WHERE session = ? ORDER BY rowid DESC LIMIT 1",
          session,
        );
        const { body } = await env.BUCKET.get(id);
        return new Response(body, { headers: { "content-type": "application/octet-stream" } });
      }
      const id = crypto.randomUUID();
      // Buffering is the control for the measure of live memory.
      await env.BUCKET.put(id, url.searchParams.has("buffer") ? await request.arrayBuffer() : request.body);
      await query(env, "INSERT INTO copies VALUES (?, ?, ?)", id, session, platform.now());
      return Response.json({ id }, { status: 201 });
    },

    async scheduled(_controller, env) {
      const oldest = "SELECT id FROM copies WHERE created_at < ? ORDER BY rowid LIMIT 1000";
      const gone = await query(
        env,
        `DELETE FROM copies WHERE id IN (${oldest}) RETURNING id`,
        platform.now() - RETENTION,
      );
      if (gone.length > 0) await env.BUCKET.delete(gone.map(({ id }) => id));
    },
  };
}
