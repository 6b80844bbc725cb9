ALTER TABLE items ADD COLUMN category_source TEXT NOT NULL DEFAULT 'given';
ALTER TABLE items ADD COLUMN kind TEXT;
-- A digest of all that the shop has said of what the item is.
ALTER TABLE items ADD COLUMN description TEXT;
-- Whether its kind and any guessed category are yet to be told: 1 for the first time, 2 because it has changed, 3 because
-- the classifier has.
ALTER TABLE items ADD COLUMN classification_due BIGINT NOT NULL DEFAULT 0;
CREATE INDEX items_by_classification ON items (classification_due) WHERE classification_due > 0;
-- What the features of its title are stored under.
ALTER TABLE items ADD COLUMN title_hash TEXT;
CREATE INDEX items_by_title ON items (title_hash) WHERE title_hash IS NOT NULL;

-- What told the items' kinds, and how many labelled items there were when categories were last guessed.
ALTER TABLE meta ADD COLUMN classifier TEXT;
ALTER TABLE meta ADD COLUMN labelled_items BIGINT NOT NULL DEFAULT 0;

-- Rises with each write to the outfits, which take its new value.
ALTER TABLE meta ADD COLUMN outfits_version BIGINT NOT NULL DEFAULT 0;
ALTER TABLE outfits ADD COLUMN version BIGINT NOT NULL DEFAULT 0;
CREATE INDEX outfits_by_version ON outfits (version);
