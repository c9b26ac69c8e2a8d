-- Version 0.1.0 writes its own setting into retention_seconds at any request. It does not know this twin column,
-- so the check refuses that write.
ALTER TABLE store ADD COLUMN retention_twin INTEGER CHECK (retention_twin = retention_seconds);
-- 0 while the window of a new database is still the default of the first migration.
ALTER TABLE store ADD COLUMN retention_chosen INTEGER NOT NULL DEFAULT 0;
UPDATE store SET retention_twin = retention_seconds, retention_chosen = EXISTS (SELECT 1 FROM owners);
