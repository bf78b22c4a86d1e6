-- Jobs and tasks are protobuf records. Their other columns are copies, there to be searched.

CREATE TABLE worker_groups (
    name TEXT PRIMARY KEY,
    epoch BIGINT NOT NULL
);

CREATE TABLE jobs (
    -- Microseconds at creation, made unique.
    id BIGINT PRIMARY KEY,
    grp TEXT NOT NULL,
    collector TEXT NOT NULL,
    category BIGINT NOT NULL,
    slot_ms BIGINT NOT NULL,
    priority BIGINT NOT NULL,
    lane TEXT NOT NULL,
    lane_limit BIGINT NOT NULL,
    state BIGINT NOT NULL,
    -- 1 while the job counts against its lane's limit.
    holding BIGINT NOT NULL,
    -- When a failed job is resumed; 0 for never.
    due_ms BIGINT NOT NULL,
    search TEXT NOT NULL,
    snapshot BYTEA NOT NULL,
    record BYTEA NOT NULL,
    took_ms BIGINT NOT NULL,
    delivered BIGINT NOT NULL,
    -- The rest are the reaper's, and 0 where they do not apply. When its artifacts' ttl runs out.
    expire_ms BIGINT NOT NULL,
    -- When it ended, if its artifacts count against the group's limit.
    counted_ms BIGINT NOT NULL,
    -- Its tasks, until their logs have been thinned.
    task_logs BIGINT NOT NULL,
    -- When it ended, if it has no artifacts.
    reaped_end_ms BIGINT NOT NULL
);
CREATE INDEX jobs_by_group ON jobs (grp, id);
CREATE INDEX jobs_by_collector ON jobs (grp, collector, id);
CREATE INDEX jobs_by_category ON jobs (grp, category, id);
CREATE INDEX jobs_by_state ON jobs (grp, state, id);
CREATE INDEX jobs_by_duration ON jobs (grp, took_ms, id);
CREATE INDEX jobs_by_events ON jobs (grp, delivered, id);
CREATE UNIQUE INDEX jobs_by_slot ON jobs (grp, slot_ms, collector) WHERE category = 2;
CREATE INDEX jobs_waiting ON jobs (grp, priority, id) WHERE state = 1;
CREATE INDEX jobs_waiting_in_lane ON jobs (grp, lane) WHERE state = 1;
CREATE INDEX jobs_holding ON jobs (grp, lane) WHERE holding = 1;
CREATE INDEX jobs_due ON jobs (grp, due_ms) WHERE due_ms > 0;

-- Sealed, since discovered fields and cursors may be credentials.
CREATE TABLE tasks (
    job BIGINT NOT NULL,
    number BIGINT NOT NULL,
    state BIGINT NOT NULL,
    record BYTEA NOT NULL,
    PRIMARY KEY (job, number)
);
CREATE INDEX tasks_by_state ON tasks (job, state, number);

-- The digests of the items that a discovery has reported, kept until it is done.
CREATE TABLE job_items (
    job BIGINT NOT NULL,
    digest BYTEA NOT NULL,
    PRIMARY KEY (job, digest)
);

-- The sealed configuration objects of jobs, each distinct list once.
CREATE TABLE snapshots (
    digest BYTEA PRIMARY KEY,
    objects BYTEA NOT NULL
);

-- The sealed replies to requests that carried an id.
CREATE TABLE requests (
    digest BYTEA PRIMARY KEY,
    at_ms BIGINT NOT NULL,
    reply BYTEA NOT NULL
);
CREATE INDEX requests_by_time ON requests (at_ms);
