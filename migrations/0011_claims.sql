-- The newest two tokens with which this database has claimed its bucket. See src/worker/storage/claim.ts.
ALTER TABLE store ADD COLUMN claim TEXT;
ALTER TABLE store ADD COLUMN last_claim TEXT;
ALTER TABLE store ADD COLUMN claimed_at INTEGER NOT NULL DEFAULT 0;

-- Revocations that have yet to be recorded in the bucket, where a restored database finds them.
CREATE TABLE revocations (entry TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
