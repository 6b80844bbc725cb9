-- Rises with each change to the curation, the placements, the items' other names or the markets' fields.
ALTER TABLE meta ADD COLUMN curation_version BIGINT NOT NULL DEFAULT 0;
-- The item up to which the next two tables have been filled from older rows. NULL once they are complete.
ALTER TABLE meta ADD COLUMN lookups_filled_up_to TEXT;
UPDATE meta SET lookups_filled_up_to = '';
-- It signs the traces of replies.
ALTER TABLE meta ADD COLUMN signing_key TEXT;

-- The variant ids, SKUs, handles and groups by which a request may find an item. A lower rank is more exact.
CREATE TABLE item_names (name {KEY} NOT NULL, item {KEY} NOT NULL, rank BIGINT NOT NULL, PRIMARY KEY (name, item));

-- Such as `de.price`, if any item has ever had one.
CREATE TABLE market_fields (name {KEY} PRIMARY KEY);

CREATE TABLE curation (
    id {KEY} PRIMARY KEY,
    stamp_time BIGINT NOT NULL,
    stamp_order BIGINT NOT NULL,
    -- JSON. NULL once deleted.
    rule TEXT
);

CREATE TABLE placements (name {KEY} PRIMARY KEY, settings TEXT NOT NULL);
INSERT INTO placements (name, settings) VALUES
    ('matches', '{"shows":"matches","limit":8}'),
    ('looks', '{"shows":"looks","limit":1}'),
    ('similar', '{"shows":"similar","limit":8}');
