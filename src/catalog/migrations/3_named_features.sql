-- What made each row of `features`.
CREATE TABLE extractors (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL,
    -- The model that it belongs to, or 0 if all models share it.
    model BIGINT NOT NULL,
    -- Of its weights and preprocessing. NULL for a model's own, whose weights are in the model's file.
    fingerprint TEXT,
    UNIQUE (name, model)
);
INSERT INTO extractors SELECT 0, 'vgg16', 0, 'sha256:' || weights || ' frame:1' FROM meta;
INSERT INTO extractors SELECT -1, 'colour', 0, 'bins:512 frame:1' FROM meta;
INSERT INTO extractors (id, name, model) SELECT DISTINCT extractor, 'vgg16-tuned', extractor FROM features WHERE extractor > 0;
ALTER TABLE meta DROP COLUMN weights;

-- Each row held VGG-16's 7,040 values and then the 1,024 of the colour histograms, at two bytes a value.
INSERT INTO features (hash, extractor, data) SELECT hash, -1, substr(data, 14081) FROM features WHERE extractor = 0;
UPDATE features SET data = substr(data, 1, 14080) WHERE extractor >= 0;

ALTER TABLE meta RENAME COLUMN lessons TO training_data_version;
