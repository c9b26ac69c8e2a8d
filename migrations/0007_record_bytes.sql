-- For an owner with a byte quota: what its rows took at their last count, plus what it has written since.
ALTER TABLE owners ADD COLUMN record_bytes INTEGER NOT NULL DEFAULT 0;
-- The result of the last count. NULL if there has been none since the quota was set.
ALTER TABLE owners ADD COLUMN counted_bytes INTEGER;
-- JSON: how far a count that is under way has come.
ALTER TABLE owners ADD COLUMN count_progress TEXT;
-- Raised by each step of a count, so that two cannot interleave.
ALTER TABLE owners ADD COLUMN count_step INTEGER NOT NULL DEFAULT 0;
CREATE INDEX owners_with_byte_quota ON owners (id) WHERE quota_bytes IS NOT NULL;
