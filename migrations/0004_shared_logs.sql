-- Not null once a log may hold parts of several names, and from then on equal to last_revision.
-- The first release finds the base of an append by its log alone, so in such a log it could take the wrong part.
-- It does not know this column, so the check refuses whatever it writes there.
ALTER TABLE logs ADD COLUMN shared_revision INTEGER CONSTRAINT shared_log CHECK (shared_revision = last_revision);
