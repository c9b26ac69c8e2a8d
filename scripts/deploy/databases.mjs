import { DeployError } from "./error.mjs";

/** As `LIMITS.databases` in the Worker. */
export const MOST_DATABASES = 100;

/**
 * The config's entries for all of a deployment's databases. The first is `DB` of wrangler.toml, and the nth is `DB_n`,
 * named after the first unless wrangler.toml has an entry for it. `existing` is the account's list, which says how
 * many there are: a count in a file could be missing on another machine, and one in a database could be rewound.
 */
export function planDatabases(configured, existing, asked) {
  const [first] = configured;
  const entries = Array.from({ length: MOST_DATABASES }, (_, index) => {
    const binding = index === 0 ? first.binding : `DB_${index + 1}`;
    const entry = {
      database_name: nameOf(first, index + 1),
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

export const READ_COUNT = "SELECT databases FROM store";
export const recordCount = (count) => `UPDATE store SET databases = ${count}`;

/**
 * Throws if the first database remembers more databases than were found. That is so if the last has been deleted, or if
 * the first has a new name, as after a restore. A Worker without them, or with empty ones, would lock their owners out.
 */
export function requireAllFound(databases, remembered) {
  const found = databases.filter(({ database_id }) => database_id).length;
  if (remembered <= found) return;
  throw new DeployError(
    `This deployment has ${remembered} databases, but there is no "${nameOf(databases[0], found + 1)}". If it has another name, give wrangler.toml an entry with the binding DB_${found + 1}. Otherwise restore it, or create it empty if its owners are to be given up.`,
  );
}

const nameOf = (first, number) => `${first.database_name}-db${number}`;

export const idOf = ({ database_name }, existing) => existing.find(({ name }) => name === database_name)?.uuid;
