import { type Context, logFailure } from "../platform/context.js";
import { sweep } from "./sweep.js";

/** A service binding ignores the host. */
const SWEEP_URL = "https://cairn.invalid/v1/admin/sweep?eager=false";

/**
 * What the cron trigger runs. Cloudflare starts a cron anywhere in the world, but runs a placed Worker's `fetch` beside
 * its database. So the cron asks its own Worker to sweep, through a service binding. If it has no such binding or no
 * admin token, or the request fails, it sweeps where it is. That is slower, and safe even if the other sweep did run.
 */
export async function runCron(context: Context): Promise<void> {
  const { SELF } = context.env;
  const { adminToken } = context.settings;
  if (SELF && adminToken) {
    try {
      const answer = await SELF.fetch(SWEEP_URL, {
        method: "POST",
        headers: { authorization: `Bearer ${adminToken}` },
      });
      await answer.arrayBuffer();
      if (answer.ok) return;
      logFailure(context, "cron", `The Worker answered the request to sweep with status ${answer.status}`);
    } catch (error) {
      logFailure(context, "cron", error);
    }
  }
  await sweep(context, { eager: false });
}
