"""Bugs to put into the engine, to show that each of the campaign's checks can fail."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

from benchmarks.recovery.patching import around
from engine.history.gitrepo import GitRepo
from engine.loop import loop
from engine.session import daemon
from engine.store.calls import Calls
from engine.store.journal import Journal
from engine.store.records import Status
from engine.store.store import Store


class Plant(NamedTuple):
    check: str  # that must notice it
    apply: Callable[[], None]


def _forget_result(requeue: Callable[[Store], None], store: Store) -> None:
    requeue(store)
    for each in [c for c in store.candidates()[1:] if c.finished][-1:]:
        store.change(each.id, status=Status.QUEUED, finished=None)


def _forget_replies(write_off: Callable[[Calls], None], calls: Calls) -> None:
    write_off(calls)
    calls._db.execute("UPDATE calls SET state = 'failed' WHERE state IN ('replied', 'used')")


def _ask_again(settle: Callable[..., None], calls: Calls, number: int, problem: Any) -> None:
    settle(calls, number, problem)
    if (call := calls.get(number)) and len(calls.about(call.candidate or 0)) == 1:
        calls._db.execute("UPDATE candidates SET directive = NULL WHERE id = ?", call.candidate)


def _unsigned(commit: Callable[..., str], repo: GitRepo, *parts: Any) -> str:
    tree, parents, _, *rest = parts
    return commit(repo, tree, parents, "no address", *rest)


def _at(check: str, owner: object, name: str, wrapper: Callable[..., Any]) -> Plant:
    return Plant(check, lambda: around(owner, name, wrapper))


PLANTS = {
    "a resume runs the last result again": _at(
        "evaluation repeated", loop, "requeue", _forget_result
    ),
    "a result is stored without its log": _at(
        "evaluation lost",
        Store,
        "finish",
        lambda finish, store, number, outcome: (
            setattr(outcome, "log", "") or finish(store, number, outcome)
        ),
    ),
    "a resume writes off whole replies": _at("reply lost", Calls, "write_off", _forget_replies),
    "a directive is asked for twice": _at("reply repeated", Calls, "settle", _ask_again),
    "a command is not logged": _at("command lost", Journal, "steered", lambda *given: given[3]),
    "a command is logged twice": _at(
        "command repeated",
        Journal,
        "steered",
        lambda steer, *given: steer(*given) and steer(*given),
    ),
    "the best branch is not moved": _at(
        "branches",
        GitRepo,
        "move_branch",
        lambda move, repo, name, *rest: None if name.endswith("best") else move(repo, name, *rest),
    ),
    "a commit is malformed": _at("fsck", GitRepo, "commit", _unsigned),
    "the engine has no guard": _at("processes", daemon, "guarded", lambda *_: nullcontext()),
}
