"""Installs the last commit as a user would, and uses it from someone else's repository.

    python -m benchmarks.install python3.11 python3.14     JSON on stdout

Each interpreter gets the base install twice: from a wheel that is built through the sdist, and
from a git URL. It needs a package index and no GPU, and exits with 1 if anything falls short.
Sizes include bytecode. `added_mb` is what the install adds, and `venv_mb` counts pip itself too.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.shipped import ROOT, shipped_files

MOST_MEGABYTES = 200
SOURCES = ("wheel", "git")
# Whatever would lead to the checkout, to another repository or to a model.
_LEFT_OUT = ("PYTHON", "VIRTUAL_ENV", "GIT_", "ANTHROPIC_", "CLAUDE_", "AWS_", "GOOGLE_")
_SECONDS = 3600


class ShortfallError(Exception):
    pass


def expect(holds, complaint):
    if not holds:
        raise ShortfallError(complaint)


def call(*command, cwd, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith(_LEFT_OUT)}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=env | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_SECONDS,
    )
    words = " ".join(done.args)
    expect(done.returncode == 0, f"{words} exited with {done.returncode}: {done.stderr[-3000:]}")
    return done.stdout


def build_wheel(clone, folder):
    """`build` makes the sdist first, and the wheel from that alone."""
    call(sys.executable, "-m", "venv", "builder", cwd=folder)
    call(folder / "builder/bin/pip", "install", "build", cwd=folder)
    call(folder / "builder/bin/python", "-m", "build", "--outdir", "dist", clone, cwd=folder)
    return next(folder.glob("dist/*.whl"))


def megabytes(folder):
    """Of disk blocks, as du counts them, and of 10^6 bytes each."""
    return round(sum(path.lstat().st_blocks * 512 for path in folder.rglob("*")) / 1e6, 1)


def make_repository(root):
    """Its own folders have the names of ours, and must never be imported."""
    for name in ("engine", "workloads", "knowledge"):
        (root / name).mkdir(parents=True)
        (root / name / "__init__.py").write_text(f"raise SystemExit('imported your {name}/')\n")
    who = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
    for arguments in (("init",), ("add", "."), (*who, "commit", "--message", "First")):
        call("git", *arguments, cwd=root)


class Install:
    """One at a time in `folder`. The emulator is built for the path that it is installed at, so
    they all take the same path and share that build."""

    def __init__(self, folder):
        self.venv, self.repo, self.scratch = (folder / name for name in ("venv", "repo", "tmp"))
        self.variables = {
            "TMPDIR": str(self.scratch),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "XDG_STATE_HOME": str(self.scratch / "state"),
        }
        for each in (self.venv, self.repo, self.scratch):
            shutil.rmtree(each, ignore_errors=True)
        self.scratch.mkdir()
        make_repository(self.repo)

    def put(self, python, requirement):
        call(python, "-m", "venv", self.venv, cwd=self.scratch)
        empty = megabytes(self.venv)
        call(self.venv / "bin/pip", "install", requirement, cwd=self.scratch)
        whole = megabytes(self.venv)
        sizes = {"added_mb": round(whole - empty, 1), "venv_mb": whole}
        return sizes | {"misses": [name for name in sizes if sizes[name] >= MOST_MEGABYTES]}

    def cuco(self, *arguments, cwd=None):
        return call(self.venv / "bin/cuco", *arguments, cwd=cwd or self.repo, **self.variables)

    def check_files(self, clone):
        packages = next(self.venv.glob("lib/python*/site-packages"))
        files = shipped_files(clone)
        lacking = [str(to) for to in files.values() if not (packages / to).is_file()]
        expect(not lacking, f"not installed: {', '.join(lacking)}")
        return len(files)

    def check_search(self, root, candidates):
        """Of the newest session there, once it has ended."""
        deadline = time.monotonic() + _SECONDS
        while (status := json.loads(self.cuco("status", "--json", cwd=root)))["pid"]:
            expect(time.monotonic() < deadline, f"{status['session']} does not end")
            time.sleep(3)
        expect(status["state"] == "finished", f"it is {status['state']}: {status['reason']}")
        listed = [each["status"] for each in json.loads(self.cuco("list", "--json", cwd=root))]
        expect(listed == ["verified"] * candidates, f"its candidates are {listed}")
        best = call("git", "rev-parse", f"cuco/{status['session']}/best", cwd=root).strip()
        expect(best == status["best"]["commit"], "the best branch is not at the champion")
        return {"verified": len(listed), "modelled_speedup": round(status["best"]["speedup"], 2)}

    def demo(self, candidates):
        self.cuco("demo", "--target", "emulator", "--candidates", candidates)
        return self.check_search(next(self.scratch.glob("cuco-demo-*")), candidates)

    def run(self, manner):
        self.cuco("run", "gemm_allgather", "--target", "emulator", "--candidates", 2, manner)
        try:
            return self.check_search(self.repo, 2)
        finally:
            self.cuco("stop")

    def use_results(self):
        """These read templates and sources that a search does not."""
        expect(not call("git", "status", "--porcelain", cwd=self.repo), "the working tree changed")
        for arguments in (("report",), ("export",), ("init", "moe"), ("analyze", "moe")):
            self.cuco(*arguments)
        expect((self.repo / "workloads/moe/seed.cu").is_file(), "`cuco init moe` copied nothing")


def try_install(folder, python, requirement, candidates, row):
    """Fills `row` as it goes, so that a failure keeps what came before it."""
    install = Install(folder)
    row["python"] = call(python, "--version", cwd=folder).strip()
    row |= install.put(python, requirement)
    row["files"] = install.check_files(folder / "clone")
    row["demo"] = install.demo(candidates)
    row["headless"], row["detached"] = install.run("--headless"), install.run("--detach")
    install.use_results()
    expect("added_mb" not in row["misses"], f"it adds {MOST_MEGABYTES} MB or more")


def _interpreters(context, parameter, names):
    for name in (name for name in names if not shutil.which(name)):
        raise click.BadParameter(f"{name} is not a program.")
    return [Path(shutil.which(name)).absolute() for name in names or [sys.executable]]


@click.command(help=__doc__)
@click.argument("pythons", nargs=-1, callback=_interpreters)
@click.option("--source", "sources", type=click.Choice(SOURCES), multiple=True, default=SOURCES)
@click.option("--candidates", type=click.IntRange(2), default=2, help="For each `cuco demo`.")
def main(pythons, sources, candidates):
    rows = []
    with tempfile.TemporaryDirectory(prefix="cuco-install-") as temporary:
        folder = Path(temporary)
        call("git", "clone", ROOT, clone := folder / "clone", cwd=folder)
        for source in sources:
            wanted = build_wheel(clone, folder) if source == "wheel" else f"git+{clone.as_uri()}"
            for python in pythons:
                rows.append(row := {"source": source, "failure": None})
                try:
                    try_install(folder, python, wanted, candidates, row)
                except ShortfallError as error:
                    row["failure"] = str(error)
                print(f"{source}, {python}: {row['failure'] or 'works'}", file=sys.stderr)
    print(json.dumps(rows, indent=2))
    sys.exit(any(row["failure"] for row in rows))


if __name__ == "__main__":
    main()
