-- A visitor is a keyed hash of its id. A time is in microseconds since 1970, and a day in days since then, in UTC.

-- Its one row counts the raw events, and puts all writers in one order.
CREATE TABLE feedback_meta (events BIGINT NOT NULL);
INSERT INTO feedback_meta (events) VALUES (0);

CREATE TABLE feedback_events (
    visitor BIGINT NOT NULL,
    -- A hash of its type, trace and item.
    id BIGINT NOT NULL,
    time BIGINT NOT NULL,
    -- JSON, if it is one.
    click TEXT,
    PRIMARY KEY (visitor, id)
)
{SQLITE ONLY} WITHOUT ROWID
;
CREATE INDEX feedback_events_by_time ON feedback_events (time);

-- `record` is JSON, with the click that each line has been credited to.
CREATE TABLE feedback_orders (id {KEY} PRIMARY KEY, visitor BIGINT NOT NULL, time BIGINT NOT NULL, record TEXT NOT NULL);
CREATE INDEX feedback_orders_by_visitor ON feedback_orders (visitor);
CREATE INDEX feedback_orders_by_time ON feedback_orders (time);

CREATE TABLE feedback_totals (
    split {KEY} NOT NULL,
    day BIGINT NOT NULL,
    placement {KEY} NOT NULL,
    label {KEY} NOT NULL,
    -- Such as `clicked`, or a currency, whose amount is in thousandths.
    measure {KEY} NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (split, day, placement, label, measure)
);

-- The views of an item's page since it last had something to show, or since it last got a click.
CREATE TABLE feedback_pages (
    fault {KEY} NOT NULL,
    placement {KEY} NOT NULL,
    item {KEY} NOT NULL,
    views BIGINT NOT NULL,
    day BIGINT NOT NULL,
    PRIMARY KEY (fault, placement, item)
);
CREATE INDEX feedback_pages_by_views ON feedback_pages (fault, views);

-- The last day on which an item was shown.
CREATE TABLE feedback_shown (item {KEY} PRIMARY KEY, day BIGINT NOT NULL);

CREATE TABLE feedback_participants (
    visitor BIGINT NOT NULL,
    experiment BIGINT NOT NULL,
    -- JSON.
    record TEXT NOT NULL,
    PRIMARY KEY (visitor, experiment)
);
CREATE INDEX feedback_participants_by_experiment ON feedback_participants (experiment);

CREATE TABLE feedback_arms (
    experiment BIGINT NOT NULL,
    arm BIGINT NOT NULL,
    measure {KEY} NOT NULL,
    visitors BIGINT NOT NULL,
    PRIMARY KEY (experiment, arm, measure)
);
