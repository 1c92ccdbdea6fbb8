"""What follows from a row's rounds, and from a trace of its exchanges."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import Any

import numpy as np

from engine.clock.lanes import Lanes, covered, merged
from engine.clock.trace import Trace
from engine.evaluate.statistics import share_hidden, summarise

PROBES = ("compute alone", "exchanges alone")
_RESAMPLES = 2000

Medians = Mapping[str, float]


def figures(samples: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    """Each is a value and its 95% interval. `samples` has every program's time in each round."""
    ms = {name: summarise(own) for name, own in samples.items()}
    ms["limit"] = max(ms[name] for name in PROBES)
    ratios = {
        "share_hidden": lambda m: share_hidden(m["generation 0"], m["champion"], _limit(m)),
        "champion_over_limit": lambda m: m["champion"] / _limit(m),
    }
    if "best host-only" in samples:
        ratios["champion_over_host_only"] = lambda m: m["champion"] / m["best host-only"]
    return {"ms": ms} | {name: _bootstrap(samples, ratio) for name, ratio in ratios.items()}


def _limit(medians: Medians) -> float:
    return max(medians[name] for name in PROBES)


def _bootstrap(
    samples: Mapping[str, Sequence[float]], figure: Callable[[Medians], float | None]
) -> list[float | None] | None:
    """Whole rounds are drawn, so that drift which the programs shared stays shared. If the figure
    is undefined in some draw, it has no interval."""
    if (value := figure({name: median(own) for name, own in samples.items()})) is None:
        return None
    rounds = np.array(list(samples.values())).T
    drawn = np.random.default_rng(0).choice(rounds, (_RESAMPLES, len(rounds)))
    values = [figure(dict(zip(samples, each, strict=True))) for each in np.median(drawn, axis=1)]
    if None in values:
        return [value, None, None]
    return [value, *np.percentile(values, (2.5, 97.5)).tolist()]


def link_use(lanes: Lanes) -> dict[str, float] | None:
    """A step's milliseconds, by whether any rank is sending. None if no transfer was seen."""
    if not (busy := merged(span for spans in lanes.sending for span in spans)):
        return None
    first, last, sending = busy[0][0], busy[-1][1], covered(busy, 0, lanes.ms)
    idle = {"before": first, "between": last - first - sending, "after": lanes.ms - last}
    return {"step": lanes.ms, "sending": sending} | idle


def link_bytes(trace: Trace, link: str) -> float:
    """Of all ranks together. On pcie only GIN crosses the link; on hbm, all that peers exchange."""
    transfers = [task for task in trace if task.kind == "transfer"]
    if link == "pcie":
        return sum(task.amounts.get("bytes", 0) for task in transfers if task.via == "gin")
    sent = sum(task.amounts.get("bytes", 0) for task in transfers if task.peer != task.rank)
    return sent + sum(task.amounts.get("peer_bytes", 0) for task in trace)
