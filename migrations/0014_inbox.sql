-- A session that waits keeps its checkpoints: those born from kept_from on start to age only at kept_until.
-- See src/worker/model/status.ts.
ALTER TABLE sessions ADD COLUMN kept_from INTEGER;
ALTER TABLE sessions ADD COLUMN kept_until INTEGER;

-- Only these two statuses are indexed, so a session that goes from running to completed writes no entry.
CREATE INDEX sessions_by_status ON sessions (owner, status, position) WHERE state = 'live' AND status IN ('waiting', 'failed');
CREATE INDEX sessions_in_inbox ON sessions (owner, position) WHERE state = 'live' AND status IN ('waiting', 'failed');

-- The status that attachments have given to a key of the default namespace. A session keeps only its newest few.
CREATE TABLE key_statuses (
  session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
  key TEXT NOT NULL,
  status TEXT NOT NULL,
  position INTEGER NOT NULL, -- counts the session's marks
  PRIMARY KEY (session, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE session_labels (
  session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  -- The session's own, so that the index alone gives a page of a list.
  owner INTEGER NOT NULL,
  position INTEGER NOT NULL,
  PRIMARY KEY (session, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX session_labels_by_value ON session_labels (owner, name, value, position);
