-- Marks dead revisions, 64 to a row. See src/worker/storage/dead-revisions.ts.
CREATE TABLE dead_revisions (
  log INTEGER NOT NULL REFERENCES logs ON DELETE CASCADE,
  -- A multiple of 64. Bit n of `bits` stands for the revision with the number first + n.
  first INTEGER NOT NULL,
  bits INTEGER NOT NULL,
  PRIMARY KEY (log, first)
) STRICT, WITHOUT ROWID;
