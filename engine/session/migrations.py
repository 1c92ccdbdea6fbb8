"""The store's schema, as the ordered changes that build it. A released one is never edited."""

from sqlite_utils import Database, Migrations

migrations = Migrations("cuco")


@migrations(name="001_initial")
def _initial(db: Database) -> None:
    tables = {
        "measurement_keys": "id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, time_limit TEXT",
        "session": """
            id INTEGER PRIMARY KEY CHECK (id = 1), setup TEXT NOT NULL, created REAL NOT NULL,
            state TEXT NOT NULL, reason TEXT, pid INTEGER NOT NULL, host TEXT NOT NULL,
            key INTEGER NOT NULL REFERENCES measurement_keys""",
        "files": "path TEXT PRIMARY KEY, data BLOB NOT NULL",
        "candidates": """
            id INTEGER PRIMARY KEY, island INTEGER, parent INTEGER REFERENCES candidates,
            origin TEXT NOT NULL, status TEXT NOT NULL, directive TEXT, rationale TEXT NOT NULL,
            findings TEXT NOT NULL DEFAULT '[]', git_commit TEXT, created REAL NOT NULL,
            finished REAL, digest TEXT NOT NULL UNIQUE""",
        # Apart from the candidates, so that listing them reads no large values.
        "texts": """
            candidate INTEGER PRIMARY KEY REFERENCES candidates,
            zlib_source BLOB NOT NULL, log TEXT NOT NULL DEFAULT ''""",
        "measurements": """
            id INTEGER PRIMARY KEY, candidate INTEGER NOT NULL REFERENCES candidates,
            key INTEGER NOT NULL REFERENCES measurement_keys, score REAL NOT NULL,
            ms REAL, low REAL, high REAL, samples TEXT NOT NULL,
            stands INTEGER NOT NULL""",
    }
    for name, columns in tables.items():
        db.execute(f"CREATE TABLE {name} ({columns})")
    db.execute("CREATE INDEX by_candidate ON measurements (candidate, key)")
    db.execute("CREATE INDEX by_score ON measurements (key, stands, score DESC, candidate)")
