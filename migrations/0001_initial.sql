-- Times are milliseconds since 1970. Integer ids are random, so none is ever reused.
-- D1 bills each index entry as a row written, so most secondary indexes are partial.

CREATE TABLE store (
  one INTEGER PRIMARY KEY CHECK (one = 1),
  -- The prefix of every object key. A new database gets a new one, and so cannot touch an old one's objects.
  id TEXT NOT NULL,
  -- The deployment's window now in force. It follows CAIRN_RETENTION_DAYS.
  retention_seconds INTEGER NOT NULL,
  last_sweep TEXT,
  -- JSON: by key id, when a tail under that key was last deleted. A rewound database would have it again.
  tails_deleted_at TEXT NOT NULL DEFAULT '{}',
  reconcile_after TEXT,
  reconcile_at INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO store (one, id, retention_seconds) VALUES (1, lower(hex(randomblob(8))), 2592000);

-- Always empty. A batch aborts itself by inserting here when something that it relies on has changed.
CREATE TABLE guards (held INTEGER CONSTRAINT guard CHECK (held)) STRICT;

CREATE TABLE owners (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  retention_seconds INTEGER,
  ceiling_seconds INTEGER,
  quota_bytes INTEGER,
  quota_checkpoints INTEGER,
  -- Counts the owner's writes: the commit order of its sessions, checkpoints and tokens.
  position INTEGER NOT NULL DEFAULT 0,
  sessions INTEGER NOT NULL DEFAULT 0,
  checkpoints INTEGER NOT NULL DEFAULT 0,
  logical_bytes INTEGER NOT NULL DEFAULT 0,
  stored_bytes INTEGER NOT NULL DEFAULT 0,
  -- After a change of policy: the sessions past this position have yet to get a new due_at.
  review_after INTEGER,
  number INTEGER NOT NULL UNIQUE,
  created_at INTEGER NOT NULL,
  deleted_at INTEGER
) STRICT;
CREATE INDEX owners_in_review ON owners (id) WHERE review_after IS NOT NULL;
CREATE INDEX owners_deleted ON owners (deleted_at) WHERE deleted_at IS NOT NULL;

CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  owner INTEGER NOT NULL REFERENCES owners,
  position INTEGER NOT NULL,
  hash TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL, -- JSON
  scopes TEXT NOT NULL, -- JSON array
  -- JSON array of session names: those of the tokens that made it, then its own. A session must lie under them all.
  limits TEXT NOT NULL,
  parent TEXT REFERENCES tokens ON DELETE CASCADE,
  depth INTEGER NOT NULL,
  created_at INTEGER NOT NULL,
  expires_at INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX tokens_by_owner ON tokens (owner, position);
CREATE INDEX tokens_by_parent ON tokens (parent) WHERE parent IS NOT NULL;
CREATE INDEX tokens_expiring ON tokens (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE sessions (
  id INTEGER PRIMARY KEY,
  owner INTEGER NOT NULL REFERENCES owners,
  position INTEGER NOT NULL,
  name TEXT NOT NULL,
  -- Only a live session can be seen, or counts towards its owner's usage.
  state TEXT NOT NULL DEFAULT 'live' CHECK (state IN ('live', 'importing', 'deleted')),
  parent INTEGER,
  fork_of INTEGER,
  fork_session TEXT,
  fork_checkpoint TEXT,
  agent TEXT NOT NULL DEFAULT 'null', -- JSON
  status TEXT NOT NULL DEFAULT 'running',
  retention_seconds INTEGER,
  max_count INTEGER,
  last_sequence INTEGER NOT NULL DEFAULT 0,
  checkpoints INTEGER NOT NULL DEFAULT 0,
  logical_bytes INTEGER NOT NULL DEFAULT 0,
  created_at INTEGER NOT NULL,
  active_at INTEGER NOT NULL,
  removed_at INTEGER NOT NULL DEFAULT 0, -- when it last lost a checkpoint, or was deleted
  -- The sweep has nothing to do here before this time. It may be early, never late.
  due_at INTEGER
) STRICT;
CREATE UNIQUE INDEX sessions_by_name ON sessions (owner, name) WHERE state = 'live';
CREATE INDEX sessions_by_owner ON sessions (owner, position);
CREATE INDEX sessions_by_parent ON sessions (parent, position) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_fork ON sessions (fork_of) WHERE fork_of IS NOT NULL;
CREATE INDEX sessions_due ON sessions (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX sessions_due_by_owner ON sessions (owner, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX sessions_deleted ON sessions (removed_at) WHERE state = 'deleted';

-- Apart from the session's row, which every save rewrites.
CREATE TABLE session_metadata (
  session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
  metadata TEXT NOT NULL
) STRICT;

-- The session's vars from sequence `since` on. A checkpoint without vars of its own reads them here.
CREATE TABLE session_vars (
  session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
  since INTEGER NOT NULL,
  vars TEXT NOT NULL,
  PRIMARY KEY (session, since)
) STRICT, WITHOUT ROWID;

-- A head outlives its checkpoint's expiry, so that `latest` says "expired" and never gives an older one.
CREATE TABLE heads (
  session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
  namespace TEXT NOT NULL,
  sequence INTEGER NOT NULL,
  PRIMARY KEY (session, namespace)
) STRICT, WITHOUT ROWID;

CREATE TABLE checkpoints (
  id TEXT NOT NULL UNIQUE,
  owner INTEGER NOT NULL,
  position INTEGER NOT NULL,
  session INTEGER NOT NULL REFERENCES sessions,
  sequence INTEGER NOT NULL,
  namespace TEXT NOT NULL,
  key TEXT,
  parent TEXT,
  parent_sequence INTEGER,
  pinned INTEGER NOT NULL,
  ttl_seconds INTEGER,
  restore_count INTEGER NOT NULL DEFAULT 0,
  created_by TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  updated_at INTEGER,
  born_at INTEGER NOT NULL, -- when it began to age here: for an import, later than created_at
  fields TEXT NOT NULL, -- JSON, whose escapes keep NUL and half a surrogate pair intact
  vars TEXT,
  -- 0: ages by the window; 1: by its own ttl; 2: pinned.
  ageing INTEGER GENERATED ALWAYS AS (CASE WHEN pinned THEN 2 ELSE ttl_seconds IS NOT NULL END) VIRTUAL,
  ageing_at INTEGER GENERATED ALWAYS AS (born_at + coalesce(ttl_seconds, 0) * 1000) VIRTUAL
) STRICT;
CREATE UNIQUE INDEX checkpoints_by_session ON checkpoints (session, sequence);
CREATE INDEX checkpoints_by_owner ON checkpoints (owner, position);
CREATE INDEX checkpoints_by_age ON checkpoints (session, ageing, ageing_at);
CREATE UNIQUE INDEX checkpoints_by_key ON checkpoints (session, key, namespace) WHERE key IS NOT NULL;
-- Most children follow their parent directly, and are found by sequence.
CREATE INDEX checkpoints_branching ON checkpoints (session, parent_sequence, sequence)
  WHERE parent_sequence <> sequence - 1;

-- A share goes with its checkpoint, and with the token that made it, and so with its owner.
CREATE TABLE shares (
  id TEXT PRIMARY KEY,
  owner INTEGER NOT NULL,
  position INTEGER NOT NULL,
  hash TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL, -- JSON
  checkpoint TEXT NOT NULL REFERENCES checkpoints (id) ON DELETE CASCADE,
  token TEXT NOT NULL REFERENCES tokens ON DELETE CASCADE,
  created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX shares_by_owner ON shares (owner, position);
CREATE INDEX shares_by_checkpoint ON shares (checkpoint, position);
CREATE INDEX shares_by_token ON shares (token);
CREATE INDEX shares_expiring ON shares (expires_at);

CREATE TABLE parts (
  session INTEGER NOT NULL,
  sequence INTEGER NOT NULL,
  name TEXT NOT NULL,
  log INTEGER NOT NULL,
  revision INTEGER NOT NULL,
  content_type TEXT NOT NULL,
  version TEXT,
  PRIMARY KEY (session, sequence, name),
  FOREIGN KEY (session, sequence) REFERENCES checkpoints (session, sequence),
  FOREIGN KEY (log, revision) REFERENCES revisions (log, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX parts_by_revision ON parts (log, revision);
CREATE INDEX parts_by_version ON parts (session, version, name) WHERE version IS NOT NULL;

CREATE TABLE attachments (
  session INTEGER NOT NULL REFERENCES sessions,
  key TEXT NOT NULL,
  namespace TEXT NOT NULL,
  name TEXT NOT NULL,
  log INTEGER NOT NULL,
  revision INTEGER NOT NULL,
  content_type TEXT NOT NULL,
  orphan_at INTEGER, -- set until its checkpoint is saved: when the sweep gives up waiting
  FOREIGN KEY (log, revision) REFERENCES revisions (log, number)
) STRICT;
CREATE UNIQUE INDEX attachments_by_key ON attachments (session, key, namespace, name);
CREATE INDEX attachments_by_revision ON attachments (log, revision);
CREATE INDEX attachments_orphaned ON attachments (orphan_at) WHERE orphan_at IS NOT NULL;

-- Keyed by day first, so that old records are deleted by range, without another index.
CREATE TABLE idempotency (
  day INTEGER NOT NULL,
  session INTEGER NOT NULL,
  key BLOB NOT NULL,
  fingerprint BLOB NOT NULL,
  sequence INTEGER NOT NULL,
  PRIMARY KEY (day, session, key)
) STRICT, WITHOUT ROWID;

-- An upload is the only revision of a log of its own, until a save moves its blocks into a part's log.
CREATE TABLE uploads (
  id TEXT PRIMARY KEY,
  owner INTEGER NOT NULL REFERENCES owners,
  limits TEXT NOT NULL, -- those of the token that sent it
  log INTEGER NOT NULL,
  expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX uploads_by_owner ON uploads (owner);
CREATE INDEX uploads_expiring ON uploads (expires_at);

-- An import under way, or one that has ended and is remembered for the sake of a repeated request.
CREATE TABLE imports (
  id INTEGER PRIMARY KEY,
  owner INTEGER NOT NULL,
  request TEXT UNIQUE, -- a hash of what was asked; NULL once the import is given up
  position INTEGER NOT NULL, -- how many of the archive's bytes have been dealt with
  progress TEXT NOT NULL, -- JSON
  session INTEGER REFERENCES sessions ON DELETE CASCADE, -- set when it has ended
  expires_at INTEGER NOT NULL
) STRICT;
CREATE INDEX imports_by_owner ON imports (owner);
CREATE INDEX imports_by_session ON imports (session) WHERE session IS NOT NULL;
CREATE INDEX imports_expiring ON imports (expires_at);

-- The logs that an unfinished import is filling, by their numbers in its archive.
CREATE TABLE import_logs (
  import INTEGER NOT NULL REFERENCES imports,
  number INTEGER NOT NULL,
  log INTEGER NOT NULL,
  used INTEGER NOT NULL, -- revisions name all its bytes up to here
  holder TEXT, -- a hash of the name of the part that it serves
  PRIMARY KEY (import, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE logs (
  id INTEGER PRIMARY KEY,
  owner INTEGER NOT NULL REFERENCES owners,
  label TEXT, -- lets a writer find the log again when it has no base in it
  length INTEGER NOT NULL DEFAULT 0,
  last_revision INTEGER NOT NULL DEFAULT 0,
  tails INTEGER NOT NULL DEFAULT 0,
  tail_bytes INTEGER NOT NULL DEFAULT 0,
  -- Raised by whatever rewrites recipes or blocks, and checked by it, so that two such jobs cannot interleave.
  epoch INTEGER NOT NULL DEFAULT 0,
  -- Raised when dead bytes are removed. A reader checks that it is the same for its recipes and its blocks.
  scrubs INTEGER NOT NULL DEFAULT 0,
  damaged INTEGER NOT NULL DEFAULT 0,
  written_at INTEGER NOT NULL DEFAULT 0,
  scrubbed_at INTEGER NOT NULL DEFAULT 0,
  pack_at INTEGER,
  scrub_at INTEGER
) STRICT;
CREATE UNIQUE INDEX logs_by_label ON logs (label) WHERE label IS NOT NULL;
CREATE INDEX logs_by_owner ON logs (owner);
CREATE INDEX logs_to_pack ON logs (pack_at) WHERE pack_at IS NOT NULL;
CREATE INDEX logs_to_scrub ON logs (scrub_at) WHERE scrub_at IS NOT NULL;
CREATE INDEX logs_damaged ON logs (owner) WHERE damaged = 1;

CREATE TABLE revisions (
  log INTEGER NOT NULL REFERENCES logs,
  number INTEGER NOT NULL,
  base INTEGER,
  size INTEGER NOT NULL,
  sha256 BLOB,
  hashed INTEGER NOT NULL, -- 1 if the Worker computed sha256, 0 if a client claimed it
  ranges INTEGER NOT NULL, -- no fewer than its flat recipe would have
  allowance INTEGER NOT NULL, -- how much heavier its chain may get; at or below 0 it is due to be flattened
  dead INTEGER NOT NULL DEFAULT 0,
  origin INTEGER NOT NULL,
  -- JSON [start, length, ...]. A start s >= 0 is log address origin + s; s < 0 is offset -1 - s in the base.
  recipe TEXT NOT NULL,
  PRIMARY KEY (log, number)
) STRICT, WITHOUT ROWID;
CREATE INDEX revisions_branching ON revisions (log, base) WHERE base <> number - 1;
CREATE INDEX revisions_dead ON revisions (log, number) WHERE dead = 1;
CREATE INDEX revisions_heavy ON revisions (log, number) WHERE allowance <= 0;

CREATE TABLE packs (
  id INTEGER PRIMARY KEY,
  key TEXT NOT NULL UNIQUE,
  -- staged: its object may be on its way; live: blocks lie in it; garbage: waiting out the grace period.
  state TEXT NOT NULL CHECK (state IN ('staged', 'live', 'garbage')),
  since INTEGER NOT NULL,
  log INTEGER, -- a pack holds blocks of one log
  size INTEGER NOT NULL,
  length INTEGER NOT NULL, -- of its blocks, uncompressed
  key_id TEXT NOT NULL -- '' if not encrypted
) STRICT;
CREATE INDEX packs_by_log ON packs (log) WHERE log IS NOT NULL;
CREATE INDEX packs_by_key_id ON packs (key_id) WHERE log IS NOT NULL;
CREATE INDEX packs_unreferenced ON packs (state, since) WHERE log IS NULL;

CREATE TABLE blocks (
  log INTEGER NOT NULL REFERENCES logs,
  start INTEGER NOT NULL,
  length INTEGER NOT NULL,
  live INTEGER NOT NULL, -- how many of its bytes were live when it was written; the others are zeros
  id INTEGER NOT NULL,
  pack INTEGER NOT NULL REFERENCES packs,
  at INTEGER NOT NULL,
  size INTEGER NOT NULL,
  PRIMARY KEY (log, start)
) STRICT, WITHOUT ROWID;
CREATE INDEX blocks_by_pack ON blocks (pack);

-- A table of its own, so that packing frees whole pages.
CREATE TABLE tails (
  log INTEGER NOT NULL REFERENCES logs,
  start INTEGER NOT NULL,
  length INTEGER NOT NULL,
  id INTEGER NOT NULL,
  size INTEGER NOT NULL,
  key_id TEXT NOT NULL,
  data TEXT NOT NULL, -- base64: a BLOB crosses the D1 binding as an array of numbers
  PRIMARY KEY (log, start)
) STRICT, WITHOUT ROWID;
