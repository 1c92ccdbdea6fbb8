"""What must hold after any fault. Each complaint begins with the name of its check."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from benchmarks.recovery.trial import BrokenError, Trial, wait_until
from engine.store.calls import Call, CallState, Purpose
from engine.store.store import Store, digest

_WHOLE = CallState.REPLIED, CallState.USED, CallState.DISCARDED
_GUARD_SECONDS = 15


def at_rest(trial: Trial) -> list[str]:
    """With no engine. Git may be behind the store until a resume."""
    found = list(_processes(trial))
    with trial.store(is_at_rest=True) as store:
        found += [*_evaluations(trial, store), *_replies(trial, store), *_commands(trial, store)]
    return found + list(_fsck(trial))


def branches(trial: Trial) -> list[str]:
    """With no engine, or one that is held up in an evaluation."""
    with trial.store() as store:
        return [*_branches(trial, store), *_fsck(trial)]


def redone(trial: Trial) -> Counter[str]:
    """What had just come back when its engine ended, and so had yet to reach the store."""
    with trial.store(is_at_rest=True) as store:
        runs, replies = set(_stored_runs(store).values()), _stored_replies(store)
    return Counter(
        evaluations=sum(each["run"] not in runs for each in trial.witnessed("ended")),
        replies=sum(each["reply"] not in replies for each in trial.witnessed("heard")),
    )


def _followed(trial: Trial, first: str, *then: str, by: tuple[str, ...]) -> list[tuple[dict, str]]:
    """Each line of the first kind, with the kind of the next one from the same writer."""
    writers: dict[object, list[dict]] = {}
    for line in trial.witnessed(first, *then):
        writers.setdefault(tuple(line[each] for each in by), []).append(line)
    pairs = (pair for lines in writers.values() for pair in pairwise([*lines, {"what": ""}]))
    return [(line, after["what"]) for line, after in pairs if line["what"] == first]


def _stored_runs(store: Store) -> dict[str, str]:
    """By the digest of the source."""
    done = (each.id for each in store.candidates()[1:] if each.finished)
    return {digest(store.source(each)): store.log(each).partition("\n")[0] for each in done}


def _evaluations(trial: Trial, store: Store) -> Iterator[str]:
    """One has finished once its engine has gone on to git, or to another."""
    ended = _followed(trial, "ended", "began", "git", "closed", by=("pid",))
    finished = {line["run"] for line, after in ended if after in ("began", "git")}
    stored, seen = _stored_runs(store), set()
    for line in trial.witnessed("began"):
        if line["source"] in seen:
            yield f"evaluation repeated: {line}"
        if line["run"] in finished or stored.get(line["source"]) == line["run"]:
            seen.add(line["source"])
        if line["run"] in finished and stored.get(line["source"]) != line["run"]:
            yield f"evaluation lost: {line}"
    kinds = "result", "champion", "failure"
    logged = sorted(each.candidate or 0 for each in store.journal.events() if each.kind in kinds)
    if logged != [each.id for each in store.candidates() if each.finished]:
        yield f"evaluation repeated: the log has results for {logged}"


def _whole_calls(store: Store) -> list[Call]:
    return [each for each in store.calls.all() if each.state in _WHOLE]


def _stored_replies(store: Store) -> set[str]:
    return {digest(store.calls.reply(each.id)) for each in _whole_calls(store)}


def _replies(trial: Trial, store: Store) -> Iterator[str]:
    """No two of the server's are alike. One has finished once the thread that heard it has."""
    stored, calls = _stored_replies(store), store.calls.all()
    for line, after in _followed(trial, "heard", "landed", by=("pid", "thread")):
        if after and line["reply"] not in stored:
            yield f"reply lost: {line}"
    if (asked := len(trial.model.server.requests)) > (sent := sum(bool(c.started) for c in calls)):
        yield f"reply repeated: the server had {asked} requests, and the store has {sent}"
    used = [each for each in calls if each.state is CallState.USED and each.candidate]
    for subject, times in Counter((each.candidate, each.purpose) for each in used).items():
        if times > 1:
            yield f"reply repeated: {subject} was answered {times} times"
    for each in (c for c in used if c.purpose is Purpose.CODE):
        idea = re.findall(r"kIdea\d+ ", store.calls.reply(each.id))[0]
        if idea not in store.source(each.candidate or 0):
            yield f"reply lost: #{each.candidate} lacks the code of call {each.id}"


def _commands(trial: Trial, store: Store) -> Iterator[str]:
    """One that was killed may have happened or not, but not by halves."""
    texts = [each.text for each in store.journal.events() if each.actor == "person"]
    candidates = store.candidates()
    effects = [each.veto or "" for each in candidates]
    effects += [each.text for each in store.journal.notes()]
    effects += [store.source(each.id) for each in candidates if each.origin == "person"]
    for word, was_acknowledged in trial.steering.items():
        logged, done = (sum(word in each for each in where) for where in (texts, effects))
        if max(logged, done) > 1:
            yield f"command repeated: {word}"
        elif logged != done or logged < was_acknowledged:
            yield f"command lost: {word} is logged {logged} times, and was done {done} times"


def _branches(trial: Trial, store: Store) -> Iterator[str]:
    champion, admitted = store.champion(), [each for each in store.candidates() if each.admitted]
    best = trial.git("rev-parse", "--verify", "--quiet", "cuco/s/best", may_fail=True)
    if best != (champion.commit if champion else ""):
        yield f"branches: best is at '{best}', and the champion is {champion and champion.commit}"
    log = trial.git("log", "--format=%H", "--grep=^Cuco-Id:", "cuco/s/all", may_fail=True).split()
    if sorted(log) != sorted(str(each.commit) for each in admitted):
        yield f"branches: all has {len(log)} candidates, and not the store's {len(admitted)}"
    if champion and best == champion.commit:
        path = store.setup.path_of(store.setup.source)
        if trial.git("show", f"{best}:{path}", may_fail=True) != store.source(champion.id).strip():
            yield "branches: best has another source than the champion"


def _fsck(trial: Trial) -> Iterator[str]:
    try:
        trial.git("fsck", "--strict", "--no-dangling")
    except BrokenError as error:
        yield f"fsck: {error}"


def _processes(trial: Trial) -> Iterator[str]:
    if not wait_until(lambda: not trial.processes(), _GUARD_SECONDS):
        yield f"processes: {trial.processes()} are left"
