-- Format 1. Times are milliseconds since 1970.

CREATE TABLE jobs (
  number INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  tenant TEXT NOT NULL,
  name TEXT NOT NULL,
  folded_name TEXT NOT NULL,
  state TEXT NOT NULL,
  submitted INTEGER NOT NULL,
  started INTEGER,
  ended INTEGER,
  attempts INTEGER NOT NULL DEFAULT 0,
  output TEXT NOT NULL,
  printed INTEGER NOT NULL DEFAULT 0,
  removed INTEGER NOT NULL DEFAULT 0,
  stored_bytes INTEGER NOT NULL DEFAULT 0,
  cpu_seconds REAL NOT NULL DEFAULT 0,
  error TEXT,
  error_kind TEXT,
  cores INTEGER NOT NULL DEFAULT 1,
  memory INTEGER NOT NULL DEFAULT 0,
  is_cancelled INTEGER NOT NULL DEFAULT 0,
  request_key TEXT,
  request_hash TEXT
) STRICT;
-- A search by name or time reads only the index.
CREATE INDEX jobs_by_tenant ON jobs (tenant, number, submitted, folded_name);
CREATE INDEX jobs_by_state ON jobs (state, number, submitted, folded_name);
CREATE INDEX jobs_by_tenant_and_state ON jobs (tenant, state, number, submitted, folded_name);
CREATE INDEX jobs_by_end ON jobs (removed, ended);
CREATE UNIQUE INDEX jobs_by_request ON jobs (tenant, request_key) WHERE request_key IS NOT NULL;

-- The large parts of a job, as JSON. They go with its result.
CREATE TABLE details (
  job TEXT PRIMARY KEY,
  flags TEXT NOT NULL,
  outcome TEXT,
  submission TEXT NOT NULL
) STRICT;

-- The uploads and results that a job needs until it ends, by hash or by id.
CREATE TABLE needs (
  job TEXT NOT NULL,
  tenant TEXT NOT NULL,
  needed TEXT NOT NULL,
  PRIMARY KEY (job, needed)
) STRICT, WITHOUT ROWID;
CREATE INDEX needs_by_needed ON needs (tenant, needed);

CREATE TABLE uploads (
  tenant TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  bytes INTEGER NOT NULL,
  used INTEGER NOT NULL,
  PRIMARY KEY (tenant, sha256)
) STRICT, WITHOUT ROWID;
CREATE INDEX uploads_by_use ON uploads (tenant, used);

-- What counts against max-stored. An upload takes at least a block of the disk.
CREATE TABLE stored (tenant TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT;
CREATE TRIGGER upload_added AFTER INSERT ON uploads BEGIN
  INSERT INTO stored VALUES (new.tenant, max(new.bytes, 4096))
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER upload_removed AFTER DELETE ON uploads BEGIN
  UPDATE stored SET bytes = bytes - max(old.bytes, 4096) WHERE tenant = old.tenant;
END;
CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN
  INSERT INTO stored VALUES (new.tenant, new.stored_bytes)
    ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER job_resized AFTER UPDATE OF stored_bytes ON jobs BEGIN
  UPDATE stored SET bytes = bytes + new.stored_bytes - old.stored_bytes WHERE tenant = new.tenant;
END;

-- A day is counted from 1970, in UTC.
CREATE TABLE usage (
  tenant TEXT NOT NULL,
  day INTEGER NOT NULL,
  jobs INTEGER NOT NULL,
  failed INTEGER NOT NULL,
  cpu_seconds REAL NOT NULL,
  bytes_read INTEGER NOT NULL,
  bytes_written INTEGER NOT NULL,
  PRIMARY KEY (tenant, day)
) STRICT, WITHOUT ROWID;

CREATE TABLE tokens (
  id TEXT PRIMARY KEY,
  hash TEXT NOT NULL UNIQUE,
  tenant TEXT,
  is_operator INTEGER NOT NULL,
  created INTEGER NOT NULL,
  expires INTEGER,
  revoked INTEGER
) STRICT;

CREATE TABLE sessions (hash TEXT PRIMARY KEY, token TEXT NOT NULL, expires INTEGER NOT NULL) STRICT;
CREATE INDEX sessions_by_token ON sessions (token, expires);

CREATE TABLE audit (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  time INTEGER NOT NULL,
  tenant TEXT,
  token TEXT,
  action TEXT NOT NULL,
  subject TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_tenant ON audit (tenant, id);
CREATE INDEX audit_by_time ON audit (time);
