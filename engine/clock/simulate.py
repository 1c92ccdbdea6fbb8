"""Plays a trace on a profile, from one event to the next."""

from bisect import insort
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf

from engine.clock.costs import cost_of, first_call_us
from engine.clock.profile import Profile
from engine.clock.sharing import Cost, speeds
from engine.clock.trace import Trace

_INSTANT_US = 1e-6


@dataclass(frozen=True)
class Timeline:
    """Microseconds since the step began, for each task of `trace`.

    A task starts when all that it is after have ended, so its span includes any time that it
    queued. A `wait` spans only the noticing; the waiting is the gap before it.
    """

    trace: Trace
    starts: list[float]
    ends: list[float]
    busy_from: list[float]  # when it stopped queueing

    @property
    def rank_ms(self) -> list[float]:
        pairs = zip(self.trace, self.ends, strict=True)
        return [us / 1000 for _, us in sorted((t.rank, us) for t, us in pairs if t.kind == "end")]

    @property
    def ms(self) -> float:
        return max(self.rank_ms, default=0)


def simulate(trace: Trace, profile: Profile) -> Timeline:
    return _Simulation(trace, profile).run()


def _price(trace: Trace, profile: Profile) -> list[Cost]:
    """Most tasks have many twins."""
    known: dict[tuple[object, ...], Cost] = {}
    called: set[tuple[int, str]] = set()
    costs = []
    for task in trace:
        key = (task.kind, task.via, task.rank, task.peer, *task.amounts.items())
        if key not in known:
            known[key] = cost_of(task, profile)
        if task.kind == "call" and (task.rank, task.via) not in called:
            called.add((task.rank, task.via))
            costs.append(Cost(known[key].lead_us + first_call_us(task, profile)))
        else:
            costs.append(known[key])
    return costs


class _Simulation:
    def __init__(self, trace: Trace, profile: Profile) -> None:
        self.trace, self.costs = trace, _price(trace, profile)
        self.submit_us = profile.host.submit_us
        self.followers: list[list[int]] = [[] for _ in trace]
        for index, task in enumerate(trace):
            for earlier in task.after:
                self.followers[earlier].append(index)
        self.missing = [len(task.after) for task in trace]
        self.starts, self.ends = [0.0] * len(trace), [0.0] * len(trace)
        self.busy_from: dict[int, float] = {}
        self.left_us = [cost.busy_us for cost in self.costs]
        self.now = 0.0
        self.arrivals: list[tuple[float, int]] = []  # a heap of when tasks will become busy
        self.running: list[tuple[float, int]] = []  # in the order of their places in the queues
        self.launched: dict[tuple[int, int], float] = {}  # each stream's latest kernel

    def run(self) -> Timeline:
        self.begin([index for index, task in enumerate(self.trace) if not task.after])
        while self.arrivals or self.running:
            self.advance()
            while self.arrivals and self.arrivals[0][0] <= self.now + _INSTANT_US:
                self.admit(heappop(self.arrivals)[1])
        busy_from = [self.busy_from.get(index, at) for index, at in enumerate(self.starts)]
        return Timeline(self.trace, self.starts, self.ends, busy_from)

    def begin(self, ready: list[int]) -> None:
        """A task that competes for nothing has a known end, so it needs no event."""
        while ready:
            index = ready.pop()
            cost = self.costs[index]
            at = self.starts[index] + cost.lead_us
            if cost.busy_us > 0:
                heappush(self.arrivals, (at, index))
            else:
                ready += self.finish(index, at)

    def finish(self, index: int, at: float) -> list[int]:
        """Returns the tasks that were waiting only for this one."""
        end = self.ends[index] = at + self.costs[index].tail_us
        is_call = self.trace[index].kind == "call"
        ready = []
        for later in self.followers[index]:
            reached = end + self.submit_us if is_call and self.trace[later].stream else end
            if reached > self.starts[later]:
                self.starts[later] = reached
            self.missing[later] -= 1
            if not self.missing[later]:
                ready.append(later)
        return ready

    def admit(self, index: int) -> None:
        """A kernel's work keeps the place that its launch took."""
        task, place = self.trace[index], self.now
        if task.kind == "kernel":
            self.launched[task.rank, task.stream] = place
        elif task.kind == "work":
            place = self.launched.get((task.rank, task.stream), place)
        insort(self.running, (place, index))

    def advance(self) -> None:
        """To the next arrival or the next finish, whichever is sooner."""
        running, left_us = self.running, self.left_us
        paces = speeds([self.costs[index] for _, index in running])
        moving = [(entry[1], pace) for entry, pace in zip(running, paces, strict=True) if pace]
        step = max(0, self.arrivals[0][0] - self.now) if self.arrivals else inf
        for index, pace in moving:
            self.busy_from.setdefault(index, self.now)
            step = min(step, left_us[index] / pace)
        self.now += step
        for index, pace in moving:
            is_done = left_us[index] / pace <= step + _INSTANT_US
            left_us[index] = 0 if is_done else left_us[index] - step * pace
            if is_done:
                self.begin(self.finish(index, self.now))
        self.running = [entry for entry in running if left_us[entry[1]]]
