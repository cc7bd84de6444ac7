-- The last match that started on one version and ended on another, or on the same. Matches are
-- deleted oldest first, so this says whether any such is kept.
CREATE TABLE played_versions (
    game_id TEXT NOT NULL,
    first_version INTEGER NOT NULL,
    version INTEGER NOT NULL,
    last_serial INTEGER NOT NULL,
    PRIMARY KEY (game_id, first_version, version)
) STRICT, WITHOUT ROWID;
-- Format 1 does not say where a match started, so it may have been any earlier version.
INSERT INTO played_versions SELECT game_id, 1, version, max(serial) FROM matches GROUP BY game_id, version;
