"""Finds the mutation at which a candidate's lineage begins to fail, or crosses a bound."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from engine.errors import InputError, MachineError
from engine.evaluate.results import Finding, Timing
from engine.results.facts import intervals_meet
from engine.results.worktree import Worktree
from engine.store.records import Candidate

Kind = Literal["failure", "gain", "slowdown"]


@dataclass(frozen=True)
class Trial:
    """What `cuco check` said of one commit."""

    verdict: str
    findings: tuple[Finding, ...] = ()
    timing: Timing | None = None
    label: str | None = None
    score: float | None = None

    @property
    def fails(self) -> bool | None:
        """None if it could not be judged."""
        return None if self.verdict == "unsupported" else self.verdict == "fail"

    @property
    def cost(self) -> float | None:
        """Lower is better: its time, or else an evaluator's score, negated."""
        if self.fails is not False:
            return None
        if self.timing:
            return self.timing.ms
        return None if self.score is None else -self.score

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "findings": [vars(finding) for finding in self.findings],
            "ms": self.timing and self.timing.ms,
            "interval_ms": self.timing and list(self.timing[1:]),
            "timing": self.label,
            "score": self.score,
        }

    def __str__(self) -> str:
        if self.cost is not None:
            return f"{self.verdict}, {self.timing or f'score {self.score:.8g}'}, {self.label}"
        return f"{self.verdict} ({self.findings[0].kind})" if self.fails else self.verdict


@dataclass(frozen=True)
class Answer:
    kind: Kind | None
    words: str
    # The mutation is last. Any before it could not be judged, so it may be one of those.
    suspects: Sequence[Candidate] = ()
    before: Candidate | None = None  # the last that was judged to be without it


class Bisection:
    """`line` is a candidate's lineage, seed first. `judge` finds its commit checked out."""

    def __init__(
        self, line: Sequence[Candidate], tree: Worktree, judge: Callable[[Candidate], Trial]
    ) -> None:
        self._line, self._tree, self._judge = line, tree, judge
        self.trials: dict[int, Trial] = {}  # by id, in the order in which they ran

    def run(self, max_ms: float | None, min_score: float | None = None) -> Answer:
        """A failure is looked for first, since a wrong program's time means nothing."""
        tip = self._line[-1]
        last = self._try(tip)
        if last.fails is None:
            return self._when_the_tip_cannot_be_judged(last)
        if last.fails:
            return self._failure()
        if last.cost is None:
            return Answer(None, f"#{tip.id} passes, and has no time to compare")
        if max_ms and not last.timing:
            raise InputError(
                "--max-ms needs times, and the evaluator gives only scores", "Use --min-score."
            )
        return self._crossing(max_ms if min_score is None else -min_score, bool(last.timing))

    def _when_the_tip_cannot_be_judged(self, trial: Trial) -> Answer:
        """No candidate can be, if the seed fails."""
        if self._try(self._line[0]).fails:
            return self._failure()
        why = f": {trial.findings[0].message}" if trial.findings else ""
        raise MachineError(
            f"#{self._line[-1].id} cannot be judged here{why}",
            "Choose another --target, or bisect one of its ancestors.",
        )

    def _failure(self) -> Answer:
        if self._try(self._line[0]).fails:
            return Answer("failure", "the seed itself fails", self._line[:1])
        suspects, before = self._bisect(0, lambda trial: trial.fails)
        return Answer("failure", "the first to fail", suspects, before)

    def _crossing(self, given: float | None, has_time: bool) -> Answer:
        """It starts at the first that has a cost: on a slow link the seed has none."""

        def cost(trial: Trial) -> float | None:
            """An evaluator may give a time for only some, and a score is no match for one."""
            return trial.cost if bool(trial.timing) == has_time else None

        start = next(n for n, each in enumerate(self._line) if cost(self._try(each)) is not None)
        base, tip = self._line[start], self._line[-1]
        first, last = self._try(base), self._try(tip)
        assert first.cost is not None and last.cost is not None
        if base is tip:
            role = "the first that has a time" if start else "the seed"
            return Answer(None, f"#{tip.id} passes, and is {role}")
        if given is None and _are_alike(first, last):
            return Answer(None, f"#{tip.id} passes, and does no better than #{base.id}")
        bound = (first.cost + last.cost) / 2 if given is None else given
        is_gain = last.cost <= bound
        where = _side(bound, is_gain, has_time)
        if (first.cost <= bound) == is_gain:
            return Answer(None, f"#{base.id} and #{tip.id} both pass, and both are {where}")
        suspects, before = self._bisect(
            start, lambda trial: None if (own := cost(trial)) is None else (own <= bound) == is_gain
        )
        halfway = f", which is halfway from #{base.id} to #{tip.id}" if given is None else ""
        kind: Kind = "gain" if is_gain else "slowdown"
        return Answer(kind, f"the first {where}{halfway}", suspects, before)

    def _bisect(
        self, start: int, is_new: Callable[[Trial], bool | None]
    ) -> tuple[list[Candidate], Candidate]:
        by_commit = {str(each.commit): each for each in self._line[start:]}
        found = self._tree.bisect(list(by_commit), lambda c: is_new(self._try(by_commit[c])))
        suspects = [by_commit[commit] for commit in found]
        return suspects, self._line[self._line.index(suspects[0]) - 1]

    def _try(self, candidate: Candidate) -> Trial:
        if candidate.id not in self.trials:
            self._tree.check_out(str(candidate.commit))
            self.trials[candidate.id] = self._judge(candidate)
        return self.trials[candidate.id]


def _are_alike(one: Trial, other: Trial) -> bool:
    if one.timing and other.timing:
        return intervals_meet(one.timing, other.timing)
    return one.cost == other.cost


def _side(bound: float, is_better: bool, has_time: bool) -> str:
    if has_time:
        return f"{'within' if is_better else 'over'} {bound:.4g} ms"
    return f"{'at or above' if is_better else 'below'} a score of {0 - bound:.8g}"
