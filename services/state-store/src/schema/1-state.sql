-- What a collector remembers from one job to the next.

CREATE TABLE states (
    grp TEXT NOT NULL,
    collector TEXT NOT NULL,
    version BIGINT NOT NULL,
    json TEXT NOT NULL,
    fingerprints BYTEA NOT NULL,
    -- Where the next listing starts; the least BIGINT for nowhere in particular.
    horizon_ms BIGINT NOT NULL,
    at_ms BIGINT NOT NULL,
    job TEXT NOT NULL,
    PRIMARY KEY (grp, collector)
);

CREATE TABLE state_history (
    grp TEXT NOT NULL,
    collector TEXT NOT NULL,
    version BIGINT NOT NULL,
    json TEXT NOT NULL,
    at_ms BIGINT NOT NULL,
    job TEXT NOT NULL,
    PRIMARY KEY (grp, collector, version)
);

-- How far each file or object has been read, by the digest of its path.
CREATE TABLE ledger (
    grp TEXT NOT NULL,
    collector TEXT NOT NULL,
    digest BYTEA NOT NULL,
    version TEXT NOT NULL,
    bookmark TEXT NOT NULL,
    whole BIGINT NOT NULL,
    -- The last job that listed it.
    seen BIGINT NOT NULL,
    PRIMARY KEY (grp, collector, digest)
);

-- The parked tasks of tracked objects.
CREATE TABLE gaps (
    grp TEXT NOT NULL,
    collector TEXT NOT NULL,
    digest BYTEA NOT NULL,
    job BIGINT NOT NULL,
    task BIGINT NOT NULL,
    PRIMARY KEY (grp, collector, digest)
);

-- Sealed tokens that a collector's tasks share.
CREATE TABLE credentials (
    grp TEXT NOT NULL,
    collector TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    value BYTEA NOT NULL,
    turn BIGINT NOT NULL,
    turn_until_ms BIGINT NOT NULL,
    PRIMARY KEY (grp, collector, name)
);

CREATE TABLE budgets (
    grp TEXT NOT NULL,
    collector TEXT NOT NULL,
    name TEXT NOT NULL,
    free_us BIGINT NOT NULL,
    PRIMARY KEY (grp, collector, name)
);
