-- Times are microseconds since 1970. Truth values are 0 or 1.

CREATE TABLE meta (
    singleton BIGINT PRIMARY KEY CHECK (singleton = 1),
    catalog_id TEXT NOT NULL,
    -- The last change number given out. Every writer locks this row first.
    change BIGINT NOT NULL DEFAULT 0,
    -- Rises whenever there may be something new to learn from.
    lessons BIGINT NOT NULL DEFAULT 0,
    -- The checksum of the weights that the features came from.
    weights TEXT,
    live_model BIGINT,
    previous_model BIGINT,
    -- Goes live once its index has caught up.
    next_model BIGINT,
    preview_model BIGINT,
    -- Whether an operator's choice of model keeps new ones from going live.
    held BIGINT NOT NULL DEFAULT 0,
    retrains_asked BIGINT NOT NULL DEFAULT 0,
    retrains_done BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE items (
    id {KEY} PRIMARY KEY,
    history TEXT NOT NULL,
    -- 0 until the index has reason to hear of the item.
    change BIGINT NOT NULL,
    present BIGINT NOT NULL,
    active BIGINT NOT NULL,
    category TEXT,
    attributes TEXT NOT NULL,
    photo TEXT,
    photo_host TEXT NOT NULL,
    photo_hash TEXT,
    -- When an encoder may next claim the photo. NULL once it is encoded or has failed.
    photo_due BIGINT,
    photo_holder TEXT,
    photo_attempts BIGINT NOT NULL,
    photo_cause TEXT,
    photo_reason TEXT,
    -- When its latest event was stored.
    received BIGINT NOT NULL
);
CREATE INDEX items_by_change ON items (change) WHERE change > 0;
CREATE INDEX items_by_due_photo ON items (photo_host, photo_due) WHERE photo_due IS NOT NULL;
CREATE INDEX items_by_holder ON items (photo_holder) WHERE photo_holder IS NOT NULL;
CREATE INDEX items_by_failure ON items (id) WHERE photo_cause IS NOT NULL;
CREATE INDEX items_by_hash ON items (photo_hash) WHERE photo_hash IS NOT NULL;

CREATE TABLE categories (name {KEY} PRIMARY KEY);

CREATE TABLE photos (hash {KEY} PRIMARY KEY, thumbnail {BYTES} NOT NULL);

CREATE TABLE features (
    hash TEXT NOT NULL,
    -- 0 is the weights in `meta`.
    extractor BIGINT NOT NULL,
    data {BYTES} NOT NULL,
    PRIMARY KEY (hash, extractor)
);

CREATE TABLE outfits (
    id {KEY} PRIMARY KEY,
    stamp_time BIGINT NOT NULL,
    stamp_order BIGINT NOT NULL,
    is_order BIGINT NOT NULL,
    -- A JSON list of item ids. NULL once deleted.
    items TEXT
);

-- The members of the curated outfits.
CREATE TABLE look_items (item {KEY} NOT NULL, outfit {KEY} NOT NULL, PRIMARY KEY (item, outfit));
CREATE INDEX look_items_by_outfit ON look_items (outfit);

-- The imported feed that last listed each item.
CREATE TABLE feed_items (item {KEY} PRIMARY KEY, feed {KEY} NOT NULL);
CREATE INDEX feed_items_by_feed ON feed_items (feed);

CREATE TABLE rejects (
    number {SERIAL},
    fingerprint TEXT NOT NULL UNIQUE,
    received BIGINT NOT NULL,
    origin TEXT NOT NULL,
    reason TEXT NOT NULL,
    -- The time that the event takes if it has none of its own.
    sent BIGINT NOT NULL,
    -- The bytes of this reject and all before it, which bounds the table without summing it.
    bytes_so_far BIGINT NOT NULL,
    payload {BYTES} NOT NULL
);
CREATE INDEX rejects_by_bytes ON rejects (bytes_so_far);

-- The next offset of each partition, by which a restored catalog knows what to read again.
CREATE TABLE kafka_positions (
    consumer_group TEXT NOT NULL,
    topic TEXT NOT NULL,
    part BIGINT NOT NULL,
    next_offset BIGINT NOT NULL,
    PRIMARY KEY (consumer_group, topic, part)
);

CREATE TABLE models (
    number BIGINT PRIMARY KEY,
    created BIGINT NOT NULL,
    refusal TEXT,
    report TEXT NOT NULL
);

CREATE TABLE model_files (model BIGINT PRIMARY KEY, data {BYTES} NOT NULL);

CREATE TABLE indexes (
    model BIGINT PRIMARY KEY,
    -- No later change has been sent to the index.
    claimed BIGINT NOT NULL,
    -- Every change up to this one is durable in the index.
    reached BIGINT NOT NULL,
    -- The index may answer queries once it has reached this change.
    ready_at BIGINT NOT NULL
);

CREATE TABLE leases (
    name {KEY} PRIMARY KEY,
    holder TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    expires BIGINT NOT NULL
);
