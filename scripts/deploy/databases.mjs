import { DeployError } from "./error.mjs";

/** As `LIMITS.databases` in the Worker. */
export const MOST_DATABASES = 100;

/**
 * The config's entries for all of a deployment's databases. The first is `DB` of wrangler.toml, and the nth is `DB_n`,
 * named after the first unless wrangler.toml has an entry for it. `existing` is the account's list, which alone records
 * how many there are: a count in a file could be missing on another machine, and one in a database could be rewound.
 */
export function planDatabases(configured, existing, asked) {
  const [first] = configured;
  const entries = Array.from({ length: MOST_DATABASES }, (_, index) => {
    const binding = index === 0 ? first.binding : `DB_${index + 1}`;
    const entry = {
      database_name: `${first.database_name}-db${index + 1}`,
      migrations_dir: first.migrations_dir,
      binding,
      ...configured.find((candidate) => candidate.binding === binding),
    };
    return { ...entry, database_id: entry.database_id ?? idOf(entry, existing) };
  });
  const inUse = entries.findLastIndex((entry) => entry.database_id) + 1;
  const missing = entries.slice(0, inUse).find((entry) => !entry.database_id);
  if (missing) {
    throw new DeployError(
      `The D1 database "${missing.database_name}" is missing, though "${entries[inUse - 1].database_name}" exists. Restore it, or create it empty if its owners are to be given up.`,
    );
  }
  if (asked < inUse) {
    throw new DeployError(
      `--databases ${asked} is fewer than the ${inUse} in use. Owners, tokens and shares may need any of them. Leave the option out to keep them all.`,
    );
  }
  return entries.slice(0, asked ?? Math.max(1, inUse));
}

export const idOf = ({ database_name }, existing) => existing.find(({ name }) => name === database_name)?.uuid;
