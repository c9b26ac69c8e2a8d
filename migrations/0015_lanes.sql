-- The session that wrote a block, or null if that is not known. Forks share a log, and packing keeps their lanes apart.
ALTER TABLE tails ADD COLUMN lane INTEGER;
ALTER TABLE blocks ADD COLUMN lane INTEGER;
