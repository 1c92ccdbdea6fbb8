"""Pinning and banning."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Literal

from engine.errors import InputError, choices
from engine.loop.queueing import reconcile
from engine.propose.coverage import check_space
from engine.session.restore import workload_of
from engine.space.directive import DIMENSIONS, Value
from engine.space.pins import Pins, Rule, describe
from engine.store import standings
from engine.store.store import Store

Pairs = Sequence[tuple[str, Value]]


def pin(store: Store, pins: Pins, island: int | None = None) -> str:
    """Replaces any pin of the same dimension in the same place."""
    with store.transaction():
        kept = [each for each in store.controls().rules if not _is_pin_of(each, pins, island)]
        added = [Rule("pin", name, value, island) for name, value in pins.items()]
        return _change(store, "pin", f"pinned {describe(pins)}", island, kept + added)


def pin_like(store: Store, number: int, island: int | None = None) -> str:
    """Pins a candidate's whole directive, which replaces every pin in the same place."""
    if (directive := store.candidate(number).directive) is None:
        raise InputError(f"#{number} states no directive", "Pin its values one by one.")
    with store.transaction():
        kept = [each for each in store.controls().rules if not _is_pin_of(each, DIMENSIONS, island)]
        added = [Rule("pin", name, v, island) for name, v in directive.values().items() if v]
        return _change(store, "pin", f"pinned all of {directive.summary()}", island, kept + added)


def unpin(store: Store, dimensions: Sequence[str], island: int | None = None) -> str:
    """With no dimensions, every pin in that place."""
    for name in (name for name in dimensions if name not in DIMENSIONS):
        raise InputError(f"there is no dimension '{name}'", choices(name, DIMENSIONS))
    with store.transaction():
        rules = store.controls().rules
        lifted = [each for each in rules if _is_pin_of(each, dimensions or DIMENSIONS, island)]
        found = [each.dimension for each in lifted]
        for name in (name for name in dimensions if name not in found):
            raise _missing(rules, f"there is no pin of {name}", island)
        if not found:
            raise _missing(rules, "there is no pin", island)
        kept = [each for each in rules if each not in lifted]
        return _change(store, "pin", f"unpinned {', '.join(found)}", island, kept)


def ban(store: Store, pairs: Pairs, island: int | None = None) -> str:
    with store.transaction():
        rules = [*store.controls().rules, *_bans(pairs, island)]
        return _change(store, "ban", f"banned {_listed(pairs)}", island, list(dict.fromkeys(rules)))


def unban(store: Store, pairs: Pairs, island: int | None = None) -> str:
    with store.transaction():
        rules, lifted = store.controls().rules, _bans(pairs, island)
        for each in (each for each in lifted if each not in rules):
            raise _missing(rules, f"there is no ban of {each.dimension}={each.value}", island)
        kept = [each for each in rules if each not in lifted]
        return _change(store, "ban", f"unbanned {_listed(pairs)}", island, kept)


def check_island(store: Store, island: int | None, may_be_new: bool = False) -> None:
    count = store.controls().islands
    if island is not None and not 0 <= island < count + may_be_new:
        new = f", or {count} for a new one" if may_be_new else ""
        raise InputError(f"there is no island {island}", f"Give 0 to {count - 1}{new}.")


def _change(
    store: Store, kind: Literal["pin", "ban"], text: str, island: int | None, rules: list[Rule]
) -> str:
    check_island(store, island)
    controls = store.controls()
    for index in range(controls.islands) if island is None else [island]:
        _check_space(store, rules, index)
    store.change_controls(rules=tuple(rules))
    queued = len(standings.queue(store.candidates()))
    reconcile(store)
    count = queued - len(standings.queue(store.candidates()))
    before = [asdict(each) for each in controls.rules]
    inverse = "rules", {"rules": before, "newest": store.candidates()[-1].id}
    withdrawn = f"; withdrew {count} proposal{'s' * (count != 1)}" if count else ""
    return store.journal.steered(kind, text + _where(island), inverse) + withdrawn


def _check_space(store: Store, rules: list[Rule], island: int) -> None:
    has_model, schedule = bool(store.model_settings().models), workload_of(store).spec.schedule
    try:
        check_space(store.progress().lacking, rules, island, has_model, schedule)
    except InputError as error:
        if any(each.island == island for each in rules):
            raise InputError(f"on island {island}, {error.cause}", error.remedy) from None
        raise


def _is_pin_of(rule: Rule, dimensions: Iterable[str], island: int | None) -> bool:
    return rule.kind == "pin" and rule.dimension in dimensions and rule.island == island


def _bans(pairs: Pairs, island: int | None) -> list[Rule]:
    return [Rule("ban", name, value, island) for name, value in pairs]


def _listed(pairs: Pairs) -> str:
    return ", ".join(f"{name}={value}" for name, value in pairs)


def _where(island: int | None) -> str:
    return "" if island is None else f" on island {island}"


def _missing(rules: Sequence[Rule], cause: str, island: int | None) -> InputError:
    remedy = f"In force: {'; '.join(map(str, rules))}." if rules else "No pin or ban is in force."
    return InputError(cause + (_where(island) or " on the whole session"), remedy)
