"""Sessions that are killed again and again, at points that a seed chooses."""

import json
import os
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

import psutil

from benchmarks.recovery import checks, traps
from benchmarks.recovery.trial import Command, Trial, is_gone, require, wait_until
from engine.store.records import SEED_ID, State
from tests.support.sessions import with_comment

TIMED, REPLYING = "by a timer", "during a model's reply"
STEERED, STARTING = "while a command steers it", "while it starts or resumes"
STEERING = "a steering command, in the store or in git"
# The most steps that a trap waits for: about three candidates' worth.
_STEPS = {traps.STATEMENT: 90, traps.HANDOVER: 3, traps.GIT_FILE: 90, traps.GIT_PROGRAM: 4}
KINDS = (*_STEPS, TIMED, REPLYING, STEERED, STEERING, STARTING)


@dataclass(frozen=True)
class Manner:
    has_model: bool = False
    is_detached: bool = False
    parallel: int = 1
    candidates: int = 30


@dataclass
class Tally:
    kills: Counter[str] = field(default_factory=Counter)
    totals: Counter[str] = field(default_factory=Counter)
    redone: Counter[str] = field(default_factory=Counter)
    complaints: list[str] = field(default_factory=list)


class Ordeal:
    """One session. After each kill it is checked at rest, resumed, and checked again."""

    def __init__(self, trial: Trial, manner: Manner, rng: Random, tally: Tally) -> None:
        self._trial, self._manner, self._rng, self._tally = trial, manner, rng, tally
        self._flag = "--detach" if manner.is_detached else "--headless"
        self._kinds = [each for each in KINDS if each != REPLYING or manner.has_model]

    def run(self, most_kills: int) -> None:
        trial, tally = self._trial, self._tally
        command = self._start()
        while self._is_sound(checks.branches(trial)) and trial.is_live():
            if tally.kills.total() >= most_kills:
                break
            self._kill(self._choose(self._kinds), self._engine())
            if not self._is_sound(checks.at_rest(trial)):
                return
            if tally.kills.total() < most_kills and self._choose(KINDS) == STARTING:
                self._kill_start("resume", self._flag)
            command = trial.held("resume", self._flag)
        if not tally.complaints:
            self._finish(command)

    def _choose(self, kinds: "list[str] | tuple[str, ...]") -> str:
        """The rarest so far are the likeliest, since some traps often go unsprung."""
        weights = [1 / (1 + self._tally.kills[each]) ** 2 for each in kinds]
        return self._rng.choices(kinds, weights)[0]

    def _is_sound(self, complaints: list[str]) -> bool:
        self._tally.complaints += complaints
        return not complaints

    def _start(self) -> Command:
        trial, manner = self._trial, self._manner
        run = ["run", "moe", "--session", "s", "--candidates", manner.candidates, self._flag]
        run += ["--seed", self._rng.randrange(10**6), "--parallel", manner.parallel]
        run += trial.model.flags if manner.has_model else ()
        if self._choose(KINDS) == STARTING:
            self._kill_start(*run)
            if (trial.session / "created").exists():
                return trial.held("resume", self._flag)
        command = trial.held(*run)
        require(trial.witnessed("began"), f"it does not start: {command.output}")
        return command

    def _kill_start(self, *arguments: object) -> None:
        """Whatever it leaves must start, or resume."""
        steps = self._rng.randint(1, 8 if arguments[0] == "resume" else 70)
        command = self._trial.held(*arguments, trap=(traps.STATEMENT, steps))
        if command.process.is_alive() or (command.code == 0 and self._trial.is_live()):
            self._shoot(TIMED, self._engine())
        elif command.code == -signal.SIGKILL:
            self._tally.kills[STARTING] += 1

    def _finish(self, command: Command) -> None:
        trial, totals = self._trial, self._tally.totals
        trial.release()
        command.ends(0)
        require(wait_until(lambda: not trial.is_live()), "it does not finish")
        self._is_sound(checks.at_rest(trial) + checks.branches(trial))
        with trial.store() as store:
            is_whole = store.count() == store.controls().candidates and not store.calls.open()
            require(store.progress().state is State.FINISHED and is_whole, "it ends too early")
        totals["sessions"] += 1
        totals["evaluations"] += len(trial.witnessed("ended"))
        totals["replies"] += len(trial.witnessed("heard"))
        totals["acknowledged commands"] += sum(trial.steering.values())
        self._tally.redone += checks.redone(trial)

    def _engine(self) -> psutil.Process:
        with self._trial.store() as store:
            return psutil.Process(store.progress().pid)

    def _kill(self, kind: str, engine: psutil.Process) -> None:
        """The engine is held up in an evaluation. It is gone afterwards, if only by finishing."""
        trial, rng = self._trial, self._rng
        if kind in _STEPS:
            self._trap(kind, engine)
        elif kind == REPLYING:
            hold = trial.model.hold(rng.choice(("directive", "code")))
            trial.release()
            wait_until(lambda: hold.reached.is_set() or is_gone(engine))
            self._shoot(kind, engine)
            hold.release.set()
        elif kind == STEERING:
            trap = rng.choice((traps.STATEMENT, traps.STATEMENT, *_STEPS))
            steps = rng.randint(1, 8 if trap in (traps.STATEMENT, traps.GIT_FILE) else 1)
            self._acknowledge(*self._steer((trap, steps)))
            self._acknowledge(*self._steer())
            trial.cuco("pause").ends(0)
        else:
            steering = [self._steer() for _ in range(2 * (kind == STEERED))]
            ended = len(trial.witnessed("ended")) + rng.randint(0, 2)
            trial.release()
            wait_until(lambda: len(trial.witnessed("ended")) >= ended or is_gone(engine))
            time.sleep(rng.uniform(0, 0.1))
            is_steered = any(command.process.is_alive() for _, command in steering)
            self._shoot(STEERED if is_steered else TIMED, engine)
            for each in steering:
                self._acknowledge(*each)
        require(wait_until(lambda: is_gone(engine)), f"the engine hangs ({kind})")

    def _trap(self, kind: str, engine: psutil.Process) -> None:
        trial = self._trial
        before = len(trial.witnessed("killed"))
        (trial.folder / "trap").write_text(json.dumps([kind, self._rng.randint(1, _STEPS[kind])]))
        os.kill(engine.pid, signal.SIGUSR2)
        trial.release()
        wait_until(lambda: is_gone(engine))
        self._tally.kills[kind] += len(trial.witnessed("killed")) > before

    def _shoot(self, kind: str, engine: psutil.Process) -> None:
        if not is_gone(engine):
            with suppress(psutil.NoSuchProcess):
                engine.kill()
                self._tally.kills[kind] += 1
        wait_until(lambda: is_gone(engine))

    def _steer(self, trap: traps.Trap | None = None) -> tuple[str, Command]:
        """Each command has a word of its own, which shows in the log and in what it does."""
        trial = self._trial
        word = f"word{len(trial.steering):04}"
        trial.steering[word] = False
        with trial.store() as store:
            champion, seed = store.champion(), store.source(SEED_ID)
        (file := trial.folder / f"{word}.cu").write_text(with_comment(seed, "kernels", word))
        choices = [("note", word), ("seed", file)]
        if champion and champion.id > 2:  # a veto is what moves a branch
            veto = "veto", champion.id, "--reason", word
            choices = [veto] if trap and trap[0] != traps.STATEMENT else [*choices, veto]
        return word, trial.cuco(*self._rng.choice(choices), trap=trap)

    def _acknowledge(self, word: str, command: Command) -> None:
        if command.code == -signal.SIGKILL:
            self._tally.kills[STEERING] += 1
        elif "vetoed already" not in command.output:
            command.ends(0)
            self._trial.steering[word] = True
