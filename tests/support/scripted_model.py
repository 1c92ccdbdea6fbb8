"""A model that a test scripts, behind the loopback server. It reads the engine's real prompts."""

import json
import re
from collections import defaultdict, deque
from itertools import count
from pathlib import Path

import pytest

from engine.space.readback import stated_directive
from engine.workload.blocks import find_blocks
from tests.support.model_server import Hold, ModelServer

SONNET = "claude-sonnet-5-6"
_TASKS = {
    "state a directive": "directive",
    "state an idea": "directive",
    "bring the summary up to date": "summary",
}


def task_of(request):
    return _TASKS.get(re.findall("^# Your task: (.*)", request.turn, re.M)[-1], "code")


def source_of(request):
    return re.search("<source>\n(.*\n)</source>", request.system, re.S)[1]


def stating(rationale="It hides the copy.", **values):
    return json.dumps({"directive": values, "rationale": rationale})


def adding(request, text, block=0):
    """A reply that puts the text at the top of an evolve block."""
    source = source_of(request)
    found = find_blocks(source)[block]
    body = source[found.start : found.end]
    return f"// EVOLVE-BLOCK-START {found.name}\n{text}\n{body}// EVOLVE-BLOCK-END\n"


def swapping(old, new):
    return f"<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n"


class ScriptedModel:
    """Unless told otherwise it keeps the parent's directive, and adds a constant to its first block
    with a comment that makes the table's time a tenth shorter."""

    def __init__(self):
        self._next, self._ideas = defaultdict(deque), count(1)
        self.always = {}
        self.server = ModelServer(self._answer)

    @property
    def flags(self):
        return "--model", SONNET, "--base-url", self.server.url

    def then(self, task, *answers):
        """The next answers to that task: each text, a fault, or a function of the request."""
        self._next[task].extend(answers)

    def hold(self, task):
        """The next answer stops half way, until it is released."""
        hold = Hold()

        def answer(request):
            text = self.usual(request)
            hold.text, hold.rest = text[: len(text) // 2], text[len(text) // 2 :]
            return hold

        self.then(task, answer)
        return hold

    def unused(self):
        """The scripted answers that were never asked for."""
        return [each for waiting in self._next.values() for each in waiting]

    def asked(self, task=None):
        return [each for each in self.server.requests if task in (None, task_of(each))]

    def usual(self, request):
        idea, task = next(self._ideas), task_of(request)
        if task == "summary":
            parts = {"digest": f"Digest {idea}.", "scratchpad": "Signals beat barriers."}
            return json.dumps(parts | {"recommendations": ["Fuse the copy.", "Cut unevenly."]})
        if task == "directive":
            return stating(f"Idea {idea}.", **stated_directive(source_of(request)).values())
        return adding(request, f"constexpr int kIdea{idea} = {idea};  // table: 0.9")

    def _answer(self, request):
        task = task_of(request)
        waiting = self._next[task]
        answer = waiting.popleft() if waiting else self.always.get(task, self.usual)
        return answer(request) if callable(answer) else answer


@pytest.fixture(name="model")
def model_fixture(monkeypatch):
    model = ScriptedModel()
    with model.server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", model.server.key)
        yield model


def configure(**settings):
    """Writes the [model] table of the repository that the test is in."""
    Path(".cuco").mkdir(exist_ok=True)
    lines = [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
    Path(".cuco/config.toml").write_text("\n".join(["[model]", *lines, ""]))
