"""The store's schema, as the ordered changes that build it. A released one is never edited."""

LEDGER = """CREATE TABLE IF NOT EXISTS _sqlite_migrations (
    id INTEGER PRIMARY KEY, migration_set TEXT, name TEXT UNIQUE, applied_at TEXT)"""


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

_MODELS = [
    *_columns("session", "model TEXT", "health TEXT", "unsandboxed TEXT"),
    *_columns("candidates", "model TEXT", "operator TEXT", "mate INTEGER REFERENCES candidates"),
    *_tables(
        calls="""
            id INTEGER PRIMARY KEY AUTOINCREMENT, candidate INTEGER REFERENCES candidates,
            purpose TEXT NOT NULL, model TEXT NOT NULL, state TEXT NOT NULL,
            results INTEGER NOT NULL, started REAL, ended REAL, usd REAL,
            is_bound INTEGER NOT NULL DEFAULT 0, is_charged INTEGER NOT NULL DEFAULT 0,
            usage TEXT, stop TEXT, problem TEXT, is_too_long INTEGER NOT NULL DEFAULT 0""",
        call_texts="""
            call INTEGER PRIMARY KEY REFERENCES calls, zlib_prompt BLOB NOT NULL,
            reply TEXT NOT NULL DEFAULT ''""",
        summaries="""
            id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, author TEXT NOT NULL,
            session TEXT NOT NULL, text TEXT NOT NULL""",
    ),
    "CREATE INDEX calls_by_state ON calls (state)",
    "CREATE INDEX calls_by_candidate ON calls (candidate)",
]

_STUDIES = _tables(
    studies="""
        id INTEGER PRIMARY KEY AUTOINCREMENT, candidate INTEGER NOT NULL REFERENCES candidates,
        key INTEGER NOT NULL REFERENCES measurement_keys, kind TEXT NOT NULL,
        zlib_json BLOB NOT NULL, UNIQUE (candidate, key, kind)"""
)

_KNOBS = [
    *_columns("candidates", "knobs TEXT NOT NULL DEFAULT '{}'"),
    *_columns("measurement_keys", "forecasts TEXT"),
]

_PASSAGES = [
    *_tables(
        passages="id INTEGER PRIMARY KEY, digest BLOB NOT NULL UNIQUE, zlib_text BLOB NOT NULL"
    ),
    *_columns("call_texts", "passages TEXT"),  # their ids; earlier prompts stay in zlib_prompt
]

MIGRATIONS = {
    "001_initial": _INITIAL,
    "002_steering": _STEERING,
    "003_models": _MODELS,
    "004_knobs": _KNOBS,
    "005_studies": _STUDIES,
    # No table changes, but earlier versions cannot read a source packed against the seed.
    "006_packed_sources": [],
    "007_passages": _PASSAGES,
}
