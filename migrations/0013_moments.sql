-- How a checkpoint takes part in its session's moments. See src/worker/model/roles.ts.
-- From here on, `pinned` may also be 2: the checkpoint has no pin, but is held by another one's moment.
ALTER TABLE checkpoints ADD COLUMN role TEXT;
ALTER TABLE checkpoints ADD COLUMN caller TEXT;
ALTER TABLE checkpoints ADD COLUMN as_of TEXT;
ALTER TABLE checkpoints ADD COLUMN replay_of TEXT;
-- On a copy that a restore made: a JSON array of the sequences of the heads at which the session stood before.
ALTER TABLE checkpoints ADD COLUMN stood TEXT;
-- JSON: the checkpoint's last lease. See src/worker/checkpoints/lease.ts.
ALTER TABLE checkpoints ADD COLUMN lease TEXT;

-- JSON: the rest of the moment, as it was when the share was made. NULL if only the checkpoint is shared.
ALTER TABLE shares ADD COLUMN moment TEXT;

-- The sweep looks at every session once, and so finds the pins that must hold the rest of their moments.
UPDATE owners SET review_after = 0 WHERE sessions > 0 AND deleted_at IS NULL;
