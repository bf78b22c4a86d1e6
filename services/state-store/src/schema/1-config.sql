-- Each worker group's configuration, and its versions.

CREATE TABLE config_groups (
    grp TEXT NOT NULL PRIMARY KEY,
    -- Rises with every write.
    revision BIGINT NOT NULL,
    latest BIGINT NOT NULL,
    deployed BIGINT NOT NULL,
    -- Rises when what is in effect changes.
    effect BIGINT NOT NULL
);

-- A row is part of the versions from `born` up to, but not including, `gone`. The draft is the version after the
-- latest, so a commit copies nothing. A secret is born in version 0 and never gone, which puts it in all of them.
CREATE TABLE config_objects (
    grp TEXT NOT NULL,
    -- `Kind/id`, as bytes so that both databases sort it alike.
    name BYTEA NOT NULL,
    born BIGINT NOT NULL,
    gone BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    environment TEXT NOT NULL,
    -- Sealed: a secret as executors read it. Empty for other kinds.
    secret BYTEA NOT NULL,
    -- Sealed.
    object BYTEA NOT NULL
);
CREATE UNIQUE INDEX config_objects_by_name ON config_objects (grp, name, born, gone);

-- Saved edits to collectors that are in effect without a deploy. Each hides the deployed object of its name.
CREATE TABLE config_live (
    grp TEXT NOT NULL,
    name BYTEA NOT NULL,
    environment TEXT NOT NULL,
    -- Sealed.
    object BYTEA NOT NULL,
    PRIMARY KEY (grp, name)
);

CREATE TABLE config_versions (
    grp TEXT NOT NULL,
    number BIGINT NOT NULL,
    message TEXT NOT NULL,
    author TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    -- 0 if it never was.
    deployed_ms BIGINT NOT NULL,
    changes BIGINT NOT NULL,
    PRIMARY KEY (grp, number)
);
