-- A seal binds an encrypted block to its log and its address. See src/worker/storage/seals.ts.
ALTER TABLE blocks ADD COLUMN seal INTEGER;
ALTER TABLE tails ADD COLUMN seal INTEGER;
-- Every block that starts in this range of addresses must have a seal.
ALTER TABLE logs ADD COLUMN sealed_from INTEGER NOT NULL DEFAULT 0;
ALTER TABLE logs ADD COLUMN sealed_to INTEGER NOT NULL DEFAULT 0;
