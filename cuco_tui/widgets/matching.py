"""Which candidates a filter keeps."""

from collections.abc import Callable
from functools import lru_cache

from cuco_tui import describe
from cuco_tui.widgets.cells import short_forms
from engine.propose.knobs import describe_tuning
from engine.space.directive import Directive
from engine.store.records import Candidate


def matcher(query: str) -> Callable[[Candidate], bool]:
    """Every word must be one that its row could show, or part of one. A number is an id."""
    words = query.lower().split()
    ids = {int(word.lstrip("#")) for word in words if _is_id(word)}
    words = [word for word in words if not _is_id(word)]

    @lru_cache(None)
    def has_words(directive: Directive | None, *rest: str | None) -> bool:
        text = " ".join((_words_of(directive), *filter(None, rest))).lower()
        return all(word in text for word in words)

    def keeps(each: Candidate) -> bool:
        fate = each.status, describe.outcome(each)
        making = each.origin, describe.role(each), each.model, each.operator
        return has_words(each.directive, describe_tuning(each.knobs), *fate, *making)

    return lambda each: (not ids or each.id in ids) and (not words or keeps(each))


@lru_cache(4096)
def _words_of(directive: Directive | None) -> str:
    if directive is None:
        return ""
    short = (form for word in directive.headline().split() for form in short_forms(word))
    return " ".join((str(directive), directive.summary(), *short))


def _is_id(word: str) -> bool:
    return word.lstrip("#").isdecimal() and len(word) < 12
