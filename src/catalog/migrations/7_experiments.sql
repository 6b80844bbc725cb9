-- The model that an experiment shows. It has an index, and is not pruned.
ALTER TABLE meta ADD COLUMN tested_model BIGINT;

-- `placement` and `model` are NULL once it has ended.
CREATE TABLE experiments (name {KEY} PRIMARY KEY, placement TEXT, model BIGINT, record TEXT NOT NULL);

-- Orders with a visitor, and deletions, until they have been credited.
CREATE TABLE purchase_queue (
    id {KEY} PRIMARY KEY,
    version BIGINT NOT NULL,
    -- A keyed hash.
    visitor BIGINT,
    -- The event without its visitor, as JSON. NULL for a deletion.
    purchase TEXT
);
