"""What a filter keeps."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from cuco_tui import describe
from cuco_tui.widgets.cells import short_forms
from engine.propose.knobs import describe_tuning
from engine.space.directive import Directive
from engine.store.records import Candidate

# Not amid a word, where gin would find copy-engine. A capital begins one, as in kTaper.
_WORD_START = "(?:(?<![A-Za-z])|(?![a-z]))"


def has_words(text: str, words: Iterable[str]) -> bool:
    return all(re.search(f"{_WORD_START}(?i:{re.escape(word)})", text) for word in words)


def matcher(query: str) -> Callable[[Candidate], bool]:
    """Every word must be one that its row could show, or begin one. A number is an id."""
    words = query.lower().split()
    ids = {int(word.lstrip("#")) for word in words if _is_id(word)}
    words = [word for word in words if not _is_id(word)]

    @lru_cache(None)
    def matches(directive: Directive | None, *rest: str | None) -> bool:
        return has_words(" ".join((_words_of(directive), *filter(None, rest))), words)

    def keeps(each: Candidate) -> bool:
        fate = each.status, describe.outcome(each)
        making = each.origin, describe.role(each), each.model, each.operator
        return matches(each.directive, describe_tuning(each.knobs), *fate, *making)

    return lambda each: (not ids or each.id in ids) and (not words or keeps(each))


@lru_cache(4096)
def _words_of(directive: Directive | None) -> str:
    if directive is None:
        return ""
    short = (form for word in directive.headline().split() for form in short_forms(word))
    return " ".join((str(directive), directive.summary(), *short))


def _is_id(word: str) -> bool:
    return word.lstrip("#").isdecimal() and len(word) < 12
