-- The change number of the latest purge, and of the latest one whose bytes have left the catalog's files.
ALTER TABLE meta ADD COLUMN last_purge BIGINT NOT NULL DEFAULT 0;
ALTER TABLE meta ADD COLUMN last_erased_purge BIGINT NOT NULL DEFAULT 0;
UPDATE meta SET last_erased_purge = -1 WHERE EXISTS (SELECT 1 FROM items WHERE history LIKE '%"purged":%');
-- The same for each index's files.
ALTER TABLE indexes ADD COLUMN last_erased_purge BIGINT NOT NULL DEFAULT 0;

-- The item that a reject is about, where that can be told, so that a purge finds it.
ALTER TABLE rejects ADD COLUMN item {KEY};
{SQLITE ONLY}UPDATE rejects SET item = CAST(payload AS TEXT) ->> 'id'
{SQLITE ONLY}    WHERE CASE WHEN json_valid(CAST(payload AS TEXT)) THEN CAST(payload AS TEXT) ->> 'type' LIKE 'item.%' END;
CREATE INDEX rejects_by_item ON rejects (item) WHERE item IS NOT NULL;

-- Every imported feed that lists each item.
CREATE TABLE listings (
    item {KEY} NOT NULL,
    feed {KEY} NOT NULL,
    -- Whether the feed has stopped listing it, and would have removed it but for another feed.
    dropped BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (item, feed)
);
CREATE INDEX listings_by_feed ON listings (feed);
INSERT INTO listings (item, feed) SELECT item, feed FROM feed_items;
DROP TABLE feed_items;

-- A feed that has listings but no row here was last imported when feeds were known by their bare file names.
CREATE TABLE feeds (
    name {KEY} PRIMARY KEY,
    -- A hash of its last row, if a line break followed that.
    last_row TEXT
);

-- Photo hosts that are not to be asked for a while.
CREATE TABLE paused_hosts (name TEXT PRIMARY KEY, paused_until BIGINT NOT NULL);

-- Requests that came with an Idempotency-Key.
CREATE TABLE requests (
    idempotency_key {KEY} PRIMARY KEY,
    body_hash TEXT NOT NULL,
    sent BIGINT NOT NULL,
    -- A JSON list of the places of its rejected events. NULL until all of it is stored.
    rejected TEXT
);
CREATE INDEX requests_by_time ON requests (sent);
