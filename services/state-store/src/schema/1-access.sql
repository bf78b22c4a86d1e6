-- Users' tokens, and what they asked to change.

CREATE TABLE tokens (
    -- As bytes, so that both databases sort it alike.
    name BYTEA NOT NULL PRIMARY KEY,
    hash BYTEA NOT NULL UNIQUE,
    role BIGINT NOT NULL,
    created_ms BIGINT NOT NULL,
    creator TEXT NOT NULL
);

CREATE TABLE audit (
    -- The microsecond of the call.
    id BIGINT NOT NULL PRIMARY KEY,
    caller TEXT NOT NULL,
    role BIGINT NOT NULL,
    rpc TEXT NOT NULL,
    subject TEXT NOT NULL,
    outcome TEXT NOT NULL
);
CREATE INDEX audit_by_caller ON audit (caller, id);
