-- What this database knows of the last move of an owner that it took part in. See src/worker/moves/protocol.ts.
CREATE TABLE moves (
  owner INTEGER PRIMARY KEY,
  -- Rises with each attempt to move the owner.
  number INTEGER NOT NULL,
  state TEXT NOT NULL CHECK (state IN ('here', 'leaving', 'arriving', 'copied', 'clearing', 'gone')),
  -- The other database of that move.
  other INTEGER NOT NULL,
  -- The number of the move that last brought the owner here, or 0 if none has.
  arrival INTEGER NOT NULL DEFAULT 0,
  -- JSON: how far the copying or the clearing has come. NULL before the first page.
  progress TEXT,
  started_at INTEGER NOT NULL,
  advanced_at INTEGER NOT NULL,
  -- What this database had in store.retention_seconds and store.last_sweep when the move began here.
  window_seconds INTEGER,
  last_sweep TEXT
) STRICT;
CREATE INDEX moves_under_way ON moves (owner) WHERE state <> 'here' AND state <> 'gone';

-- The secret of a share does not name its owner. So this says whom to follow, once the share has left with its owner.
CREATE TABLE moved_shares (hash TEXT PRIMARY KEY, owner INTEGER NOT NULL, expires_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX moved_shares_expiring ON moved_shares (expires_at);

-- Raised when a move begins, in both its databases. A sweep that sees it change stops.
ALTER TABLE store ADD COLUMN moves_begun INTEGER NOT NULL DEFAULT 0;
-- In the first database: how many the deployment has had. A deploy that finds fewer stops.
ALTER TABLE store ADD COLUMN databases INTEGER NOT NULL DEFAULT 1;
-- JSON: the size of the database at two earlier times, from which the status works out its growth.
ALTER TABLE store ADD COLUMN sizes TEXT;

-- Version 0.1.0 knows nothing of moves. It would take the packs of an owner that has left for orphans, so from the first
-- move on this twin makes its comparison of the bucket fail.
ALTER TABLE store ADD COLUMN reconcile_twin INTEGER CHECK (reconcile_twin = reconcile_at);
-- Set while the owner is being moved, which refuses whatever that version would save, delete or expire for it.
ALTER TABLE owners ADD COLUMN frozen TEXT
  CHECK (frozen = position || ' ' || sessions || ' ' || checkpoints || ' ' || logical_bytes || ' ' || stored_bytes);
