"""What a checked-out source is compared with.

On a session's branch the workload's source is a candidate. Compared with itself, it could never be
wrong, so the seed is read back from git. That needs no store, and so works in any clone.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from engine.errors import CucoError, InputError, MachineError
from engine.evaluate import judge
from engine.evaluate.checks import SeedError
from engine.evaluate.choose import AnyCascade
from engine.evaluate.results import Outcome
from engine.space.directive import Backend
from engine.space.readback import backends_lacked
from engine.store.records import SEED_ID
from engine.workload.blocks import decode, encode
from engine.workload.load import Workload

if TYPE_CHECKING:  # GitPython cannot be imported without git, which `check` does not need
    from engine.history.gitrepo import GitRepo

ITSELF = "self"


@dataclass(frozen=True)
class Reference:
    commit: str
    source: str

    def adopted_by(self, workload: Workload) -> Workload:
        return replace(workload, files=workload.files | {workload.spec.source: encode(self.source)})


def choose_reference(workload: Workload, revision: str | None, inherit: bool) -> Reference | None:
    """`revision` is `--reference`. None means the workload's source as it stands."""
    if revision is None:
        return _inherited(workload) if inherit else None
    if revision == ITSELF:
        return None
    place = _place(workload)
    if found := place and _read(*place, revision):
        return found
    raise InputError(
        f"--reference: git has no {workload.spec.source} of {workload.folder} at '{revision}'",
        f"Give a commit that has it, or `{ITSELF}`.",
    )


def _inherited(workload: Workload) -> Reference | None:
    """The seed of the session that last changed the source. Once text outside the blocks differs
    from that seed's, the source is another program, and its own reference."""
    if (place := _place(workload)) is None:
        return None
    for revision in _seed_revisions(*place):
        if found := _read(*place, revision):
            return found if _descends(workload, found) else None
    return None


def _descends(workload: Workload, reference: Reference) -> bool:
    try:
        differs = judge.frozen_text_finding(reference.adopted_by(workload), workload.seed, "")
    except InputError:  # a program that is only run may have markers that do not pair
        return False
    return not differs and reference.source != workload.seed


@contextmanager
def excusing(reference: Reference | None) -> Iterator[None]:
    """A fault of the reference is no verdict on the source."""
    try:
        yield
    except SeedError as error:
        if reference is None or error.blames_the_request:
            raise
        why = error.outcome.findings[0].message
        cause = f"the reference, at {reference.commit[:12]}, fails here: {why}"
        raise MachineError(cause, "Choose another with --reference.", error.detail) from None


def judge_against(reference: Reference | None, cascade: AnyCascade, source: str) -> Outcome:
    """On a slow link, a commit that still uses host calls is verified but not timed."""
    is_later = reference is not None and source != reference.source
    if is_later and backends_lacked(source, cascade.target.lacking).keys() == {Backend.HOST}:
        cascade.adopt_seed()
        return cascade.verify(source)
    return judge.run_and_judge(cascade, source)


def _place(workload: Workload) -> "tuple[GitRepo, str] | None":
    """The repository that holds the source, and its path there."""
    roots = (each for each in workload.seed_path.parents if (each / ".git").exists())
    if (root := next(roots, None)) is None or not shutil.which("git"):
        return None
    from engine.history.gitrepo import GitRepo

    try:
        return GitRepo(root), workload.seed_path.relative_to(root).as_posix()
    except CucoError:  # git does not take it for a repository
        return None


def _seed_revisions(repo: "GitRepo", path: str) -> list[str]:
    """The likeliest first. A squashed commit names its seed's, which a clone may lack."""
    if repo.head() is None:
        return []
    form = "--format=%H %(trailers:key=Cuco-Seed,valueonly)"
    log = "--literal-pathspecs", "log", "--no-show-signature", "--no-follow", "-1"
    if not (found := repo.git(*log, form, "--grep=^Cuco-Id: ", "HEAD", "--", path)):
        return []
    latest, *named = found.split()
    if named:
        return [*named, f"{latest}^"]
    first = f"--grep=^Cuco-Id: {SEED_ID}$"
    return repo.git(*log, "--format=%H", "--first-parent", first, latest, "--").split()


def _read(repo: "GitRepo", path: str, revision: str) -> Reference | None:
    commit = repo.commit_of(revision)
    data = repo.read_file(commit, path) if commit else None
    return Reference(commit, decode(data)) if commit and data is not None else None
