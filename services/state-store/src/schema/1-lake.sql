-- The Lake's catalogue. It goes by a dataset's folder, so that all configurations that name the folder share it.

CREATE TABLE lake_files (
    root TEXT NOT NULL,
    path TEXT NOT NULL,
    events BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    -- The ends of time, if some event has none.
    earliest_ms BIGINT NOT NULL,
    latest_ms BIGINT NOT NULL,
    written_ms BIGINT NOT NULL,
    -- When retention hid it; 0 until then.
    expired_ms BIGINT NOT NULL,
    -- The task that has yet to say that it published the file; job 0 once it has.
    job BIGINT NOT NULL,
    task BIGINT NOT NULL,
    bounds TEXT NOT NULL,
    PRIMARY KEY (root, path)
);
CREATE INDEX lake_files_by_time ON lake_files (root, latest_ms, path, earliest_ms);
CREATE INDEX lake_files_by_age ON lake_files (root, expired_ms, written_ms);
CREATE INDEX lake_files_staged ON lake_files (job, task) WHERE job > 0;

CREATE TABLE lake_columns (
    root TEXT NOT NULL,
    ordinal BIGINT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    PRIMARY KEY (root, ordinal)
);

-- Where each dataset was last written.
CREATE TABLE lake_datasets (
    grp TEXT NOT NULL,
    id TEXT NOT NULL,
    root TEXT NOT NULL,
    PRIMARY KEY (grp, id)
);
