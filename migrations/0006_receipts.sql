-- One row for each write, other than a save, that came with an idempotency key. Keyed by day, like idempotency.
CREATE TABLE receipts (
  day INTEGER NOT NULL,
  id TEXT NOT NULL,
  owner INTEGER,
  -- Counts the receipts of an owner with a byte quota, of which only the newest are kept. NULL for any other.
  number INTEGER,
  sealed TEXT NOT NULL,
  PRIMARY KEY (day, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX receipts_by_number ON receipts (owner, number) WHERE number IS NOT NULL;
