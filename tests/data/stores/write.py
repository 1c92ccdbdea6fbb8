"""Adds this version's store and workload.toml. Run it for a release that has a new migration.

python -m tests.data.stores.write
"""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from engine.store.migrations import MIGRATIONS
from engine.store.store import Store
from tests.conftest import ROOT, git
from tests.support.scripted_model import ScriptedModel
from tests.support.sessions import with_comment

STEM = Path(__file__).with_name(max(MIGRATIONS))
PROGRAM = ROOT / "docs/examples/1-standalone/smooth.cu"
STORE = Path(".cuco/sessions/old/store.db")
READINGS = "status", "list --all", "log", "calls", "show 3", "show 4", "explain 3"


def cuco(*arguments):
    command = [Path(sys.executable).with_name("cuco"), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def search(model):
    """On the emulator, with the rules, a model and a person. It is left paused, with a queue."""
    seed = (shutil.copytree(ROOT / "benchmarks/relay", Path("relay")) / "seed.cu").read_text()
    options = "--target", "emulator", "--seed", 1, "--candidates", 4, "--headless"
    cuco("run", "relay", "--session", "old", *options, *model.flags)
    cuco("explain", 3)
    cuco("note", "Prefer few chunks.")
    cuco("ban", "issuer=warp")
    cuco("veto", 4, "--reason", "It is too clever.")
    cuco("budget", "--candidates", 7)
    Path("mine.cu").write_text(with_comment(seed, "schedule", "A person's."))
    cuco("seed", "mine.cu")


def dump(stand_ins):
    """With nothing of this machine in it."""
    with closing(sqlite3.connect(STORE)) as db, db:
        db.execute("UPDATE session SET host = 'example', pid = 0")
        text = "\n".join([*db.iterdump(), ""])
    with closing(Store(STORE)) as store:
        packed = [store.calls.prompt(each.id) for each in store.calls.all()]
    for own, stand_in in stand_ins.items():
        assert not any(own in each for each in packed), f"a prompt has {own}"
        text = text.replace(own, stand_in)
    return text


def restore(sql):
    """Into the working directory's repository."""
    STORE.parent.mkdir(parents=True)
    with closing(sqlite3.connect(STORE)) as db:
        db.executescript(sql)
    STORE.with_name("created").write_text("0\n")


def main():
    model = ScriptedModel()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), model.server:
        os.environ |= {"ANTHROPIC_API_KEY": model.server.key, "GIT_CONFIG_GLOBAL": os.devnull}
        git("init", "-q", "-b", "main")
        search(model)
        stand_ins = {folder: "/example", model.server.url: "http://model.invalid"}
        sql = dump(stand_ins)
        for own in (str(ROOT), str(Path.home()), f"'{socket.gethostname()}'"):
            assert own not in sql, f"the store has {own}"
        shutil.rmtree(".cuco")
        restore(sql)
        readings = {each: json.loads(cuco(*each.split(), "--json")) for each in READINGS}
        program = shutil.copy(PROGRAM, ".")
        manifest = cuco("init", program, "--print", "-D", "TILE=64", "--arg", "4096")
    STEM.with_suffix(".sql").write_text(sql)
    STEM.with_suffix(".json").write_text(json.dumps(readings, indent=1) + "\n")
    STEM.with_suffix(".toml").write_text(manifest)


if __name__ == "__main__":
    main()
