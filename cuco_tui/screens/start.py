"""The screen that starts a session."""

import asyncio
import os
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import Static

from cuco_tui import theme
from cuco_tui.dialogs.consent import ConsentDialog
from cuco_tui.text import one_line
from cuco_tui.widgets.fields import Choice, Field, Outcome, Typed, dollars, whole_number
from cuco_tui.widgets.footer import KeyBar
from cuco_tui.widgets.lines import Document
from engine.clock.profile import profile_names
from engine.config import Config, ModelSettings, Review, load_config
from engine.consent import ConsentError
from engine.errors import CucoError, as_cuco_errors
from engine.model.prices import LIST_PRICES, price_of
from engine.session.project import Project
from engine.workload.load import MANIFEST, bundled_names, load_workload

_DEFAULT = "default"
_FIRST = "moe"
_NO_MODEL = "none: rules write each candidate"


class StartScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "start", priority=True),
        Binding("down", "app.focus_next"),
        Binding("up", "app.focus_previous"),
        Binding("escape", "leave"),
        Binding("q", "app.quit"),
    ]
    AUTO_FOCUS = "Typed"

    def __init__(
        self, project: Project, attach: Callable[[str], Awaitable[None]], can_go_back: bool
    ) -> None:
        super().__init__()
        self._project, self._on_started, self._can_go_back = project, attach, can_go_back
        self._outcome, self._doctor, self._is_starting = Outcome(), Document(), False
        config = self._config()
        search, self._settings = config.search, config.model
        own = ", ".join(config.model.models)
        known = () if config.model.provider == "command" else LIST_PRICES
        self._model = Choice(list(dict.fromkeys(filter(None, (_NO_MODEL, own, *known)))), own)
        nearby = _own_workloads(project.root)
        hint = "a bundled name, a folder or a program"
        self._workload = Typed(next(iter(nearby), _FIRST), hint, [*nearby, *bundled_names()])
        self._shape = Typed("", "the workload's own; or a preset, or NAME=VALUE")
        self._target = Choice(["auto", "gpu", "shared-gpu", "emulator"])
        self._link = Choice([_DEFAULT])
        self._candidates = Typed(str(search.candidates))
        self._usd = Typed(f"{search.budget_usd:.2f}")
        self._usual_usd = dollars(self._usd.value)
        self._review = Choice(list(Review), search.review)

    def compose(self) -> ComposeResult:
        purpose = " overlaps a CUDA + NCCL program's communication with its compute."
        yield Static(Text.assemble(("cuco", theme.BEST), (purpose, theme.MUTED)), id="welcome")
        with Vertical(classes="frame") as frame:
            frame.border_title = one_line(f"New session in {self._project.root.name}")
            yield Field("Workload", self._workload)
            yield Field("Target", self._target)
            yield Field("Link", self._link)
            yield Field("Model", self._model)
            yield Field("Candidates", self._candidates)
            yield Field("Dollars", self._usd)
            yield Field("Review", self._review)
            yield Field("Shape", self._shape)
            yield self._outcome
        self._doctor.border_title = "This machine"
        yield self._doctor
        hints = ("enter", "start"), ("↑↓", "field"), ("←→", "choose")
        yield KeyBar(hints, (("esc", "back" if self._can_go_back else "quit"),))

    def on_mount(self) -> None:
        self._doctor.show(Text("Looking…", theme.MUTED))
        self._explain()
        self.run_worker(self._examine(), group="doctor")

    def _explain(self) -> None:
        """What a model will cost is said before it can be started."""
        said = [f"A workload is {', '.join(bundled_names())}, or a folder with a workload.toml."]
        if self._models:
            said = [_terms(self._settings, each) for each in self._models]
        self._outcome.update(Text("\n").join(one_line(each, theme.MUTED) for each in said))

    @property
    def _models(self) -> list[str]:
        return [] if self._model.value == _NO_MODEL else self._model.value.split(", ")

    async def _examine(self) -> None:
        self._doctor.show(await asyncio.to_thread(_findings))

    def on_choice_changed(self) -> None:
        links = {"shared-gpu": ["hbm", "pcie"], "emulator": profile_names()}
        self._link.offer(links.get(self._target.value, [_DEFAULT]))
        self._explain()

    def action_leave(self) -> None:
        if not self._can_go_back:
            self.app.exit()
        elif not self._is_starting:
            self.app.pop_screen()

    def action_start(self) -> None:
        if not self._is_starting:
            self._is_starting = True
            self._outcome.tell("Starting…")
            self.app.run_worker(self._start(), group="start")  # it outlives this screen

    async def _start(self) -> None:
        try:
            with as_cuco_errors():
                name = await asyncio.to_thread(self._launch)
            await self._on_started(name)
        except ConsentError as error:
            self.app.push_screen(ConsentDialog(error.claims), self._after_asking)
        except CucoError as error:
            self._outcome.complain(error)
        self._is_starting = False

    def _after_asking(self, answer: str | None) -> None:
        if answer:
            self.action_start()
        else:
            self._outcome.update("")

    def _launch(self) -> str:
        from engine.agent.choosing import ModelFlags, check_priced
        from engine.config import NO_MODEL
        from engine.machine.placing import Placing
        from engine.session.lifecycle import launch
        from engine.session.start import Request, new_session

        root, target, link = self._project.root, self._target.value, self._link.value
        config = load_config(
            root,
            candidates=whole_number(self._candidates.value, "candidates"),
            budget_usd=dollars(self._usd.value),
            review=self._review.value,
        )
        model = ModelFlags(self._models or [NO_MODEL]).apply(config.model, root)
        if config.search.budget_usd != self._usual_usd:
            check_priced(model)
        config = config.model_copy(update={"model": model})
        workload = load_workload(self._workload.value.strip(), root)
        workload = workload.with_shape(self._shape.value.split())
        joined, profile = (link if target == name else None for name in ("shared-gpu", "emulator"))
        cluster = config.cluster.with_flags(None, None)
        placing = Placing(target, joined, workload.spec.ranks, profile=profile, cluster=cluster)
        request = Request(workload, placing, config, secrets.randbelow(10**6), {})
        with new_session(self._project, request) as (store, lock):
            launch(store, lock)
            return store.setup.name

    def _config(self) -> Config:
        """A mistake in it is reported when the session starts."""
        try:
            return load_config(self._project.root)
        except CucoError:
            return Config()


def _own_workloads(root: Path) -> list[str]:
    """Where `cuco init` usually puts them, nearest first, as they are named from here."""
    places = (Path(), ""), (root, ""), (root, "*/"), (root, "workloads/*/")
    found = (each for top, under in places for each in sorted(top.glob(under + MANIFEST)))
    names = dict.fromkeys(os.path.relpath(each.parent) for each in found)
    return [each if each.startswith(".") else f"./{each}" for each in names]


def _terms(settings: ModelSettings, model: str) -> str:
    if (price := price_of(settings, model)) is None:
        return f"{model} has no price, so {settings.max_calls} calls limit it, not dollars."
    rates = f"${price.input:g} for a million tokens in and ${price.output:g} out"
    return f"{model} proposes beside the rules, at {rates}."


def _findings() -> Table:
    """What is missing comes first."""
    from cuco_tui import checkup
    from engine.doctor import examine

    items = sorted(examine(), key=lambda each: each.ok)
    return checkup.draw(items, theme.GREEN, theme.RED, theme.MUTED)
