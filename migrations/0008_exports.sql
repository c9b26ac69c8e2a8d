-- An export under way. The sweep leaves the checkpoints of its sessions alone.
CREATE TABLE exports (
  id TEXT PRIMARY KEY,
  owner INTEGER NOT NULL,
  -- JSON array of session ids.
  sessions TEXT NOT NULL,
  -- JSON, for one that goes in pieces: what it holds, the upload that has its plan, and the pieces.
  job TEXT,
  expires_at INTEGER NOT NULL
) STRICT;
