"""The store's schema, as the ordered changes that build it. A released one is never edited."""


def _tables(**tables: str) -> list[str]:
    return [f"CREATE TABLE {name} ({columns})" for name, columns in tables.items()]


def _columns(table: str, *columns: str) -> list[str]:
    return [f"ALTER TABLE {table} ADD COLUMN {column}" for column in columns]


_INITIAL = [
    *_tables(
        measurement_keys="id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, time_limit TEXT",
        session="""
            id INTEGER PRIMARY KEY CHECK (id = 1), setup TEXT NOT NULL, created REAL NOT NULL,
            state TEXT NOT NULL, reason TEXT, pid INTEGER NOT NULL, host TEXT NOT NULL,
            key INTEGER NOT NULL REFERENCES measurement_keys""",
        files="path TEXT PRIMARY KEY, data BLOB NOT NULL",
        candidates="""
            id INTEGER PRIMARY KEY, island INTEGER, parent INTEGER REFERENCES candidates,
            origin TEXT NOT NULL, status TEXT NOT NULL, directive TEXT, rationale TEXT NOT NULL,
            findings TEXT NOT NULL DEFAULT '[]', git_commit TEXT, created REAL NOT NULL,
            finished REAL, digest TEXT NOT NULL UNIQUE""",
        # Apart from the candidates, so that listing them reads no large values.
        texts="""
            candidate INTEGER PRIMARY KEY REFERENCES candidates,
            zlib_source BLOB NOT NULL, log TEXT NOT NULL DEFAULT ''""",
        measurements="""
            id INTEGER PRIMARY KEY, candidate INTEGER NOT NULL REFERENCES candidates,
            key INTEGER NOT NULL REFERENCES measurement_keys, score REAL NOT NULL,
            ms REAL, low REAL, high REAL, samples TEXT NOT NULL,
            stands INTEGER NOT NULL""",
    ),
    "CREATE INDEX by_candidate ON measurements (candidate, key)",
    "CREATE INDEX by_score ON measurements (key, stands, score DESC, candidate)",
]

_STEERING = [
    *_columns("session", "controls TEXT", "activity TEXT", "activity_since REAL"),
    *_columns("measurement_keys", "lacking TEXT NOT NULL DEFAULT '{}'"),
    *_columns(
        "candidates",
        "has_code INTEGER NOT NULL DEFAULT 1",
        "family TEXT DEFAULT ''",
        "approved TEXT",
        "priority INTEGER NOT NULL DEFAULT 0",
        "admitted INTEGER NOT NULL DEFAULT 0",
        "reason TEXT",
        "veto TEXT",
        "is_vetoed INTEGER NOT NULL DEFAULT 0",
        "visits TEXT NOT NULL DEFAULT '[]'",
        "is_stale INTEGER NOT NULL DEFAULT 0",
        "revision INTEGER NOT NULL DEFAULT 1",
    ),
    """UPDATE candidates SET admitted = status = 'verified' OR (
        status = 'unchecked' AND (SELECT status FROM candidates WHERE id = 1) = 'unchecked')""",
    "CREATE INDEX by_revision ON candidates (revision)",
    "CREATE INDEX by_parent ON candidates (parent)",
    *_tables(
        events="""
            id INTEGER PRIMARY KEY, time REAL NOT NULL, actor TEXT NOT NULL, kind TEXT NOT NULL,
            text TEXT NOT NULL, candidate INTEGER REFERENCES candidates, undo TEXT,
            is_undone INTEGER NOT NULL DEFAULT 0""",
        # The `all` branch after each candidate, in the order in which they were committed.
        merges="""
            id INTEGER PRIMARY KEY, candidate INTEGER NOT NULL UNIQUE REFERENCES candidates,
            git_commit TEXT NOT NULL""",
        timelines="""
            candidate INTEGER NOT NULL REFERENCES candidates,
            key INTEGER NOT NULL REFERENCES measurement_keys, zlib_json BLOB NOT NULL,
            PRIMARY KEY (candidate, key)""",
        inbox="name TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (name, digest)",
    ),
]

MIGRATIONS = {"001_initial": _INITIAL, "002_steering": _STEERING}
