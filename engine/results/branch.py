"""Writes a candidate as one commit on the user's HEAD, on a new branch."""

import time
from dataclasses import dataclass

from engine.errors import CucoError, InputError
from engine.history.gitrepo import GitRepo
from engine.history.history import History
from engine.history.message import one_line
from engine.results.facts import cautions_of, result_of
from engine.results.lineage import lineage, summary
from engine.store.records import SEED_ID, Candidate
from engine.store.store import Store
from engine.workload.blocks import decode, encode


@dataclass(frozen=True)
class Squashed:
    commit: str
    kept: list[str]  # the workload's other files that HEAD has changed since the session began
    in_the_way: list[str]  # files that it changes, and that are not committed as they stand


def export_branch(store: Store, candidate: Candidate, name: str) -> Squashed:
    """The working tree, the index and HEAD stay as they are."""
    repo, setup = GitRepo(store.root), store.setup
    _check_name(repo, name)
    head = repo.head()
    tree = start = repo.tree_of(head) if head else None
    files, kept = store.files() | {setup.source: encode(store.source(candidate.id))}, []
    for file, data in files.items():
        path = setup.path_of(file)
        if _is_replaceable(store, repo, head, file):
            lf = file in setup.git.lf_files
            tree = repo.with_file(tree, path, data.replace(b"\r\n", b"\n") if lf else data)
        elif file == setup.source:
            raise _changed_since(store, candidate, path)
        else:
            kept.append(path)
    if tree is None or tree == start:
        raise InputError(f"HEAD already has #{candidate.id}", "There is nothing to export.")
    message = _message(store, History(repo, store), candidate)
    commit = repo.commit(tree, [head] if head else [], repo.identity(), int(time.time()), message)
    repo.git("update-ref", "-m", "cuco export", f"refs/heads/{name}", commit, "")  # only if new
    return Squashed(commit, kept, _in_the_way(repo, commit))


def _in_the_way(repo: GitRepo, commit: str) -> list[str]:
    """A workload is often searched before it is committed, and git will not merge over it."""
    changed = repo.git("diff-tree", "--root", "-r", "-z", "--name-only", "--no-commit-id", commit)
    status = "--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-uall", "--"
    return [path for path in changed.split("\0") if path and repo.git(*status, path)]


def _check_name(repo: GitRepo, name: str) -> None:
    try:
        is_valid = repo.git("check-ref-format", "--branch", name) == name
    except CucoError:
        is_valid = False
    if not is_valid:
        raise InputError(f"'{name}' cannot name a branch", "Choose one such as faster-moe.")
    unborn = [] if repo.head() else [repo.git("branch", "--show-current")]
    for other in (*repo.branches(""), *unborn):
        if f"{other}/".startswith(f"{name}/") or name.startswith(f"{other}/"):
            raise InputError(f"the branch {other} already exists", "Choose another --branch.")


def _is_replaceable(store: Store, repo: GitRepo, head: str | None, file: str) -> bool:
    """Whether nothing that the user has committed since would be lost."""
    setup, path = store.setup, store.setup.path_of(file)
    now, then = (repo.read_file(each, path) if each else None for each in (head, setup.git.head))
    if now is None or now == then:
        return now == then
    forms = [now, now.replace(b"\n", b"\r\n")] if file in setup.git.lf_files else [now]
    if file == setup.source and any(store.find(decode(each)) for each in forms):
        return True
    return store.files()[file].replace(b"\r\n", b"\n") == now.replace(b"\r\n", b"\n")


def _changed_since(store: Store, candidate: Candidate, path: str) -> InputError:
    seed, own = (str(each.commit)[:12] for each in (store.candidate(SEED_ID), candidate))
    merge = f"`git diff {seed} {own} | git apply --3way`, then `cuco check`. Or start"
    return InputError(
        f"{path} has changed on HEAD since session {store.setup.name} began, and "
        f"#{candidate.id} would undo that",
        f"{f'Merge the two with {merge}' if candidate.commit else 'Start'} a new session.",
    )


def _message(store: Store, history: History, candidate: Candidate) -> str:
    """`Cuco-Seed` tells `cuco check` where the reference is."""
    subject, _, rest = history.message(candidate).partition("\n\n")
    trailers = rest.rpartition("\n\n")[2].rstrip()
    steps = [f"- {each.id}: {one_line(summary(each))}" for each in lineage(store, candidate)]
    paragraphs = [
        subject,
        one_line(f"Result: {result_of(store, candidate)}."),
        "\n".join(cautions_of(store, candidate)),
        candidate.rationale and one_line(f"Rationale: {candidate.rationale}"),
        "\n".join(["It squashes these candidates:", *steps]),
        f"{trailers}\nCuco-Seed: {store.candidate(SEED_ID).commit}\n",
    ]
    return "\n\n".join(filter(None, paragraphs))
