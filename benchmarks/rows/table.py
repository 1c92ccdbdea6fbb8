"""The manual's table, from the results."""

from collections.abc import Mapping, Sequence
from typing import Any

from benchmarks.rows.row import NAMES

_LEAST_SHARE_HIDDEN = 0.8
_MOST_OVER_LIMIT = 1.1
_LEAST_A_MINUTE = 15
_TIMES = ("seed", "best host-only", "generation 0", "champion", "limit")
_HEADINGS = (
    "Row",
    *map(str.capitalize, _TIMES),
    *("Share hidden", "Champion / limit", "Link GB/s", "Verified", "Candidates a minute", "Misses"),
)
_USES = {
    "step": "Step",
    "before": "Before the first transfer",
    "sending": "Link busy",
    "between": "Gaps",
    "after": "After the last",
}


def table(results: Mapping[str, Mapping[str, Any]]) -> str:
    names = [name for name in dict.fromkeys((*NAMES, *results)) if name in results]
    rows = [(f"`{name}`", *_cells(results[name])) for name in names]
    parts = [_caption(results, names), _markdown(_HEADINGS, rows)]
    if recorded := [name for name in names if results[name].get("link_use")]:
        uses = [(f"`{name}`", *_use_cells(results[name])) for name in recorded]
        parts += ["One recorded step of the champion:", _markdown(("Row", *_USES.values()), uses)]
    return "\n\n".join(parts)


def _markdown(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    header, *body = (f"| {' | '.join(cells)} |" for cells in (headings, *rows))
    return "\n".join([header, "|---" * len(headings) + "|", *body])


def _use_cells(record: Mapping[str, Any]) -> list[str]:
    return [f"{record['link_use'][name]:.2f}" for name in _USES]


def _caption(results: Mapping[str, Mapping[str, Any]], names: Sequence[str]) -> str:
    """Rows are named if their hardware or tools are not the first row's."""
    groups: dict[str, list[str]] = {}
    for name in (name for name in names if "error" not in results[name]):
        label = "{timing} on {hardware}, with {toolchain}".format_map(results[name])
        groups.setdefault(label, []).append(f"`{name}`")
    usual, *others = groups or ["there are none"]
    exceptions = (f" Those of {', '.join(groups[each])} are {each}." for each in others)
    return f"Times are in milliseconds, and {usual}.{''.join(exceptions)}"


def misses(record: Mapping[str, Any]) -> list[str]:
    """By the medians. A modelled search's pace is held to no aim."""
    if "champion_over_host_only" in record:
        missed = {
            "host-only": record["champion_over_host_only"][0] > 1,
            "limit": record["champion_over_limit"][0] > _MOST_OVER_LIMIT,
        }
    else:
        share = record["share_hidden"]
        missed = {"share hidden": share is None or share[0] < _LEAST_SHARE_HIDDEN}
    is_slow = record["candidates_per_minute"] < _LEAST_A_MINUTE
    missed["pace"] = is_slow and record["timing"] != "modelled"
    return [aim for aim, is_missed in missed.items() if is_missed]


def _cells(record: Mapping[str, Any]) -> list[str]:
    if "error" in record:
        return [""] * (len(_HEADINGS) - 2) + ["**it failed**"]
    speed, cache = record["link_gb_per_s"], record["cache"]
    prebuilt = f", {cache['prebuilt']} built before" if cache.get("prebuilt") else ""
    return [
        *(_with_interval(record["ms"].get(name), ".3f") for name in _TIMES),
        _with_interval(record["share_hidden"], ".0%") or "nothing to hide",
        _with_interval(record["champion_over_limit"], ".2f"),
        f"{speed:.0f}" if speed else "",
        f"{record['verified']} of {record['candidates']}",
        f"{record['candidates_per_minute']:.1f}{', cold' if cache['cold'] else prebuilt}",
        ", ".join(f"**{aim}**" for aim in misses(record)) or "none",
    ]


def _with_interval(figure: Sequence[float | None] | None, style: str) -> str:
    if figure is None:
        return ""
    value, low, high = figure
    return f"{value:{style}}" + (f" ({low:{style}} to {high:{style}})" if low != high else "")
