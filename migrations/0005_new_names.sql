-- JSON array of session names. A session that the token makes must be named as each of them, or under it.
ALTER TABLE tokens ADD COLUMN prefixes TEXT NOT NULL DEFAULT '[]';
-- The session that its maker was limited to. Empty if the maker had no limit, and NULL if that is not known.
ALTER TABLE sessions ADD COLUMN maker_limit TEXT;
