CREATE TABLE server (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    secret BLOB,
    match_bytes INTEGER NOT NULL,
    rating_changes INTEGER NOT NULL
) STRICT;
INSERT INTO server VALUES (1, NULL, 0, 0);
CREATE TABLE matches (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    match_id TEXT NOT NULL UNIQUE,
    game_id TEXT NOT NULL,
    version INTEGER NOT NULL,
    ended_at_ms INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    result TEXT NOT NULL
) STRICT;
CREATE TABLE chapters (
    match_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (match_id, number)
) STRICT;
CREATE TABLE saves (
    game_id TEXT NOT NULL,
    player_id TEXT NOT NULL,
    key TEXT NOT NULL,
    revision INTEGER NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (game_id, player_id, key)
) STRICT;
-- Each has its own copy of the result, and so outlasts its match's retention.
CREATE TABLE undelivered (
    match_serial INTEGER PRIMARY KEY,
    match_id TEXT NOT NULL UNIQUE,
    result TEXT NOT NULL
) STRICT;
CREATE TABLE appearances (
    player_id TEXT NOT NULL,
    match_serial INTEGER NOT NULL,
    game_id TEXT NOT NULL,
    PRIMARY KEY (player_id, match_serial)
) STRICT, WITHOUT ROWID;
-- A board is a game's id, a slash and a mode's id.
CREATE TABLE ratings (
    board TEXT NOT NULL,
    player_id TEXT NOT NULL,
    name TEXT NOT NULL,
    mean REAL NOT NULL,
    deviation REAL NOT NULL,
    matches INTEGER NOT NULL,
    points INTEGER NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (board, player_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX ratings_in_order ON ratings (board, points DESC, since);
-- How many players have each number of points, so that a rank needs no count of rows.
CREATE TABLE rating_counts (
    board TEXT NOT NULL,
    points INTEGER NOT NULL,
    players INTEGER NOT NULL,
    PRIMARY KEY (board, points)
) STRICT, WITHOUT ROWID;
