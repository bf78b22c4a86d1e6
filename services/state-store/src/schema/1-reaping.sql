-- The reaper's searches. Each index holds only the jobs that its search may find.

CREATE INDEX jobs_expiring ON jobs (grp, expire_ms) WHERE expire_ms > 0;
CREATE INDEX jobs_counted ON jobs (grp, counted_ms, id) WHERE counted_ms > 0;
CREATE INDEX jobs_with_task_logs ON jobs (grp, task_logs) WHERE task_logs > 0;
CREATE INDEX jobs_reaped ON jobs (grp, reaped_end_ms) WHERE reaped_end_ms > 0;
CREATE INDEX jobs_by_snapshot ON jobs (snapshot);

-- Jobs that are marked as reaped, and whose files are not known to be gone.
CREATE TABLE removals (
    grp TEXT NOT NULL,
    job BIGINT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (grp, job)
);
