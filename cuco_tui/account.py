"""A session's model in words: what it has cost, and what is keeping it from answering."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from engine.agent.outage import MOST_BARREN, resting_models
from engine.config import ModelSettings
from engine.model.prices import price_of
from engine.store.calls import Call, Health, Spending
from engine.store.store import Store

AT_MOST = "≤"


class Account(NamedTuple):
    settings: ModelSettings
    spending: Spending
    health: Health
    budget_usd: float

    @classmethod
    def of(cls, store: Store) -> "Account":
        calls = store.calls
        budget_usd = store.controls().budget_usd
        return cls(store.model_settings(), calls.spending(), calls.health(), budget_usd)

    @property
    def models(self) -> str:
        """Empty if none is named."""
        return ", ".join(self.settings.models)

    @property
    def is_used(self) -> bool:
        return bool(self.models or self.spending.calls)

    @property
    def counts_calls(self) -> bool:
        prices = (price_of(self.settings, each) for each in self.settings.models)
        return self.spending.unpriced_calls > 0 or None in prices

    @property
    def counts_dollars(self) -> bool:
        """Not where "$0.00" would only mean that the cost is unknown."""
        is_priced = any(price_of(self.settings, each) for each in self.settings.models)
        return is_priced or self.spending.usd > 0 or not self.counts_calls

    def brief(self, of: str = " of ", verb: str = " spent") -> str:
        spending, budget = self.spending, f"${self.budget_usd:,.2f}".removesuffix(".00")
        usd = f"{money(spending.usd, spending.unconfirmed_usd > 0)}{of}{budget}{verb}"
        calls = f"{spending.unpriced_calls}{of}{self.settings.max_calls} calls"
        return ", ".join([usd] * self.counts_dollars + [calls] * self.counts_calls)

    def in_full(self) -> str:
        spending, parts = self.spending, []
        if self.counts_dollars:
            usd = money(spending.usd, spending.unconfirmed_usd > 0)
            calls = counted(spending.calls - spending.unpriced_calls, "call")
            parts.append(f"{usd} of ${self.budget_usd:,.2f} on {calls}")
        if spending.unconfirmed_usd:
            parts.append(f"{money(spending.unconfirmed_usd)} of that is an upper bound")
        if spending.reserved_usd:
            parts.append(f"{money(spending.reserved_usd)} is reserved")
        if self.counts_calls:
            calls = f"{spending.unpriced_calls} of {self.settings.max_calls} calls"
            parts.append(f"{calls} with no price")
        return "; ".join(parts)

    def trouble(self) -> str | None:
        """It holds only while the engine lives. What fits on a line comes first."""
        health = self.health
        if health.outage:
            wait = health.retry_at - time.time()
            when = f"next try in {wait:.0f} s" if wait >= 1 else "trying again"
            return f"the model is not answering ({when}): {health.outage}"
        if resting := resting_models(health):
            why = f"{MOST_BARREN} drafts in a row by {', '.join(resting)} gave no code"
            return f"the model rests until a resume: {why}"
        return None

    def as_json(self, is_live: bool) -> dict[str, Any]:
        spending, health = self.spending, self.health
        outage = {"cause": health.outage, "since": health.since, "retry_at": health.retry_at}
        return {
            "models": list(self.settings.models),
            "spent_usd": spending.usd,
            "unconfirmed_usd": spending.unconfirmed_usd,
            "reserved_usd": spending.reserved_usd,
            "calls": spending.calls,
            "unpriced_calls": spending.unpriced_calls,
            "outage": outage if is_live and health.outage else None,
        }


def money(usd: float, is_bound: bool = False, exact: bool = False) -> str:
    """Less than a cent is not shown as nothing."""
    return f"{AT_MOST * is_bound}${usd:,.{4 if exact or 0 < usd < 0.01 else 2}f}"


def cost(calls: Sequence[Call]) -> str:
    """Empty if none has been sent."""
    sent = [each for each in calls if each.started]
    prices = [each.usd for each in sent if each.usd is not None]
    usd = money(sum(prices), any(each.is_bound for each in sent), exact=True)
    if not prices:
        return "no price" if sent else ""
    rest = len(sent) - len(prices)
    return f"{usd}, and {counted(rest, 'call')} with no price" if rest else usd


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
