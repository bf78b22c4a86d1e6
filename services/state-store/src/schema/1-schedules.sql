-- One cron expression and zone of a collector, from when it took effect until its last slot is accounted for.
CREATE TABLE schedule_terms (
    id BIGINT PRIMARY KEY,
    grp TEXT NOT NULL,
    collector TEXT NOT NULL,
    timetable BYTEA NOT NULL,
    -- Every slot up to this time has been submitted, or precedes the term.
    mark_ms BIGINT NOT NULL,
    -- When the schedule was changed or disabled; 0 while it is in effect.
    until_ms BIGINT NOT NULL
);
CREATE INDEX schedule_terms_by_collector ON schedule_terms (grp, collector, id);

-- The environment in which each group's terms were worked out.
CREATE TABLE schedule_groups (
    grp TEXT PRIMARY KEY,
    environment TEXT NOT NULL
);
