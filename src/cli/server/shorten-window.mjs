// @ts-check
/*
 * The only way in which a deployment's window gets shorter. `cairn serve` and the deploy script both run this SQL on
 * each database itself. It is JavaScript because Node runs that script as it is.
 */
const DAY_SECONDS = 86_400;

/**
 * @typedef {object} Effect
 * @property {number} seconds The window in force.
 * @property {number} chosen 0 if that is only the default of a new database.
 * @property {number} checkpoints How many live checkpoints the shorter window expires at once.
 */

/**
 * The SQL that shortens the window to a value of CAIRN_RETENTION_DAYS, or undefined if that is not set or not valid.
 * Run `measure`, which gives one `Effect` if the window in force is longer. Then say what `describe` gives, and run
 * `apply`.
 *
 * @param {unknown} days
 * @param {number} now
 */
export function planShorterWindow(days, now) {
  const wanted = Math.round(Number(days) * DAY_SECONDS);
  if (!Number.isSafeInteger(wanted) || wanted < 1) return undefined;
  const inForce = "min(store.retention_seconds, coalesce(o.ceiling_seconds, store.retention_seconds))";
  const agesFrom = "iif(c.ageing_at >= s.kept_from, max(c.ageing_at, s.kept_until), c.ageing_at)";
  return {
    measure: `SELECT retention_seconds AS seconds, retention_chosen AS chosen, (
        SELECT count(*) FROM owners o CROSS JOIN sessions s ON s.owner = o.id
        CROSS JOIN checkpoints c INDEXED BY checkpoints_by_age ON c.session = s.id AND c.ageing = 0
        WHERE o.deleted_at IS NULL AND o.retention_seconds IS NULL AND s.state = 'live' AND s.retention_seconds IS NULL
          AND c.ageing_at <= ${now} - ${wanted} * 1000
          AND ${agesFrom} BETWEEN ${now} - ${inForce} * 1000 + 1 AND ${now} - ${wanted} * 1000
      ) AS checkpoints FROM store WHERE retention_seconds > ${wanted}`,
    apply: [
      `UPDATE store SET retention_seconds = ${wanted}, retention_twin = ${wanted}, retention_chosen = 1
        WHERE retention_seconds > ${wanted}`,
      // The sweep then works out anew when each of these owners' sessions is due.
      "UPDATE owners SET review_after = 0 WHERE retention_seconds IS NULL",
    ],
    /**
     * Gives no line for a new database, whose window nobody has relied on.
     *
     * @param {Effect} effect
     * @returns {string[]}
     */
    describe({ seconds, chosen, checkpoints }) {
      if (!chosen && checkpoints === 0) return [];
      const [from, to] = [seconds, wanted].map((length) => Number((length / DAY_SECONDS).toFixed(5)));
      const count = `${checkpoints} checkpoint${checkpoints === 1 ? "" : "s"}`;
      return [`CAIRN_RETENTION_DAYS shortens the window from ${from} to ${to} days. That expires ${count} now.`];
    },
  };
}

/**
 * The effects in all databases as one. Those that `measure` gave no row for are null or undefined.
 *
 * @param {(Effect | null | undefined)[]} effects
 * @returns {Effect}
 */
export function sumEffects(effects) {
  const found = effects.flatMap((effect) => effect ?? []);
  return {
    seconds: Math.max(0, ...found.map(({ seconds }) => seconds)),
    chosen: Math.max(0, ...found.map(({ chosen }) => chosen)),
    checkpoints: found.reduce((sum, { checkpoints }) => sum + checkpoints, 0),
  };
}

/** As in `worker/model/deployment-window.ts`. */
const IS_NEW = "(NOT retention_chosen AND NOT EXISTS (SELECT 1 FROM sessions))";

/** Gives a database's window as `seconds`, or no row if that is only the default of a new database. */
export const READ_WINDOW = `SELECT retention_seconds AS seconds FROM store WHERE NOT ${IS_NEW}`;

/**
 * The SQL that gives a new database the window of the first. That may be longer than the Worker's setting, which the
 * new one would otherwise take.
 *
 * @param {{ seconds: number }} window
 */
export function copyWindow({ seconds }) {
  return `UPDATE store SET retention_seconds = ${seconds}, retention_twin = ${seconds}, retention_chosen = 1 WHERE ${IS_NEW}`;
}
