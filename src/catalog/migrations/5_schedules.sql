-- How each feed that is fetched on a schedule last fared.
CREATE TABLE schedules (
    name {KEY} PRIMARY KEY,
    -- JSON: when it was fetched, what it then held, and any problem.
    state TEXT NOT NULL
);
