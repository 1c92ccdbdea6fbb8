"""The order in which a tree lists candidates, and the lines that join them."""

from collections.abc import Callable, Mapping

from engine.store.records import Candidate

_DEEPEST = 24  # levels drawn; a deeper line keeps its last ones


class Lineage:
    """Only ids are put in order, as that is quick for 10,000. Guides are made when asked for."""

    def __init__(self, by_id: Mapping[int, Candidate], keep: Callable[[Candidate], bool]) -> None:
        """The ancestors of those that are kept stay too."""
        self._by_id = by_id
        self._children: dict[int | None, list[int]] = {}  # youngest first
        children = self._children
        for each in reversed(list(by_id.values())):
            if each.id in children or keep(each):
                children.setdefault(each.parent, []).append(each.id)
        self.order: list[int] = []
        stack = list(children.get(None, ()))
        while stack:  # a line can be thousands deep, which rules out recursion
            self.order.append(number := stack.pop())
            stack += children.get(number, ())

    def guide(self, number: int) -> str:
        guide = ""
        while (parent := self._by_id[number].parent) is not None:
            if len(guide) >= 2 * _DEEPEST:
                return f"…{guide[1:]}"
            last, other = ("  ", "│ ") if guide else ("└ ", "├ ")
            guide = (last if self._children[parent][0] == number else other) + guide
            number = parent
        return guide
