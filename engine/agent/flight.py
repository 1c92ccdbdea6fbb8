"""One call, from its prompt to its stored reply, on a thread of its own."""

import threading
import time
from contextlib import closing
from pathlib import Path

from engine.agent import outage
from engine.agent.briefing import compose
from engine.agent.budget import shortfall
from engine.agent.requests import is_wanted
from engine.model.prices import price_of
from engine.model.provider import (
    AbandonedError,
    ModelError,
    Prompt,
    Provider,
    Reply,
    Trouble,
    Usage,
)
from engine.store.calls import Call, CallState, Purpose
from engine.store.store import Store

_STORE_EVERY_SECONDS = 0.25
_BUDGET_POLL_SECONDS = 0.2


class Flight:
    def __init__(self, path: Path, call: Call, provider: Provider) -> None:
        self._path, self.call, self._provider = path, call, provider
        self.cancelled, self.has_begun = threading.Event(), False
        self._pieces: list[str] = []
        self._stored_at, self._stored = 0.0, 0

    def fly(self) -> None:
        with closing(Store(self._path)) as self._store:
            self._settings = self._store.model_settings()
            self._tariff = price_of(self._settings, self.call.model)
            prompt = compose(self._store, self.call)
            if self._begin(prompt):
                self._ask(prompt)

    def _begin(self, prompt: Prompt) -> bool:
        store, tariff = self._store, self._tariff
        most_usd = tariff.worst_case(prompt, self._settings.max_tokens) if tariff else None
        while not self.cancelled.is_set():
            with store.transaction():
                is_due = store.calls.get(self.call.id) == self.call and is_wanted(store, self.call)
                if not is_due or store.controls().halt:
                    return False
                if (short := shortfall(store, most_usd)) is None:
                    store.calls.begin(self.call.id, prompt.text, most_usd)
                    return True
                if self.call.purpose is Purpose.SUMMARY and not short.may_pass:
                    store.calls.end(self.call.id, CallState.FAILED, problem=short.cause)
                elif not short.may_pass:
                    store.pause(short.cause, short.remedy)
            self.cancelled.wait(_BUDGET_POLL_SECONDS)
        return False

    def _ask(self, prompt: Prompt) -> None:
        started = time.time()
        try:
            self._keep(self._provider.ask(self.call.model, prompt, self._hear))
        except AbandonedError:
            self._fail("it was cancelled", may_be_billed=True)
        except ModelError as error:
            with self._store.transaction():
                self._deal_with(error, started)

    def _hear(self, text: str) -> None:
        self.has_begun = True
        if self.cancelled.is_set():
            raise AbandonedError
        self._pieces += [text] if text else []
        is_due = time.monotonic() - self._stored_at > _STORE_EVERY_SECONDS
        if is_due and len(self._pieces) > self._stored:
            self._stored_at, self._stored = time.monotonic(), len(self._pieces)
            self._store.calls.set_reply(self.call.id, "".join(self._pieces))

    def _keep(self, reply: Reply) -> None:
        """Before anything is made of it, so that no crash can waste what was paid for."""
        store, tariff, ending = self._store, self._tariff, dict[str, object]()
        if tariff and reply.usage:
            ending = {"usd": tariff.cost(reply.usage), "is_bound": False}
        ending |= {"stop": reply.stop, "problem": reply.detail or None}
        with store.transaction():
            store.calls.set_reply(self.call.id, reply.text)
            store.calls.end(self.call.id, CallState.REPLIED, reply.usage, **ending)
            outage.recover(store)

    def _deal_with(self, error: ModelError, started: float) -> None:
        if self.cancelled.is_set():
            self._fail("it was cancelled", True, error.usage)
            return
        self._fail(error.cause, error.may_be_billed, error.usage)
        if error.trouble is Trouble.FATAL:
            self._store.pause(error.cause, error.remedy)
        elif error.trouble is Trouble.OUTAGE:
            outage.back_off(self._store, error, started)
        else:
            self._store.db.update("calls", self.call.id, {"is_too_long": True})

    def _fail(self, problem: str, may_be_billed: bool, usage: Usage | None = None) -> None:
        """What may have been billed stays charged at the most that it can have cost."""
        calls, tariff = self._store.calls, self._tariff
        ending: dict[str, object] = {"problem": problem, "is_charged": may_be_billed}
        if tariff and not may_be_billed:
            ending |= {"usd": 0, "is_bound": False}
        elif tariff and usage:
            ending["usd"] = tariff.at_most(usage, self._settings.max_tokens)
        with self._store.transaction():
            calls.set_reply(self.call.id, "".join(self._pieces))
            calls.end(self.call.id, CallState.FAILED, usage, **ending)
