"""Every parser of ours, each called as the product calls it. Files go to the working directory."""

import json
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from threading import Thread
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.fuzz import samples
from benchmarks.fuzz.samples import JSON_WORDS, SOURCE, SOURCE_WORDS, TOML_WORDS, files
from cuco_tui.text import one_line, plain
from engine.agent.vetting import UnusableError, parse_idea
from engine.clock.profile import load_profile
from engine.config import config_path, load_config
from engine.emulate.rejection import rejection
from engine.emulate.rewrite import UnsupportedError, rewrite
from engine.evaluate.results import RejectedError
from engine.fastpath.analyse import analyse
from engine.fastpath.convert.rewrite import NoRuleError, convert
from engine.fastpath.mark import mark
from engine.launch import squeue, srun
from engine.launch.hostfile import read_hostfile
from engine.model.edits import EditError, apply_reply, find_json
from engine.model.knowledge import Need, choose_cards
from engine.model.novelty import fingerprint
from engine.model.wire import Events
from engine.onboard.survey import survey
from engine.propose.knobs import find_knobs, retune
from engine.ranks.wire import Wire
from engine.space import readback
from engine.space.directive import DIMENSIONS, Backend, Directive
from engine.space.pins import parse_pins
from engine.standalone.breaking import without_communication
from engine.standalone.contracts import code_of, contract_of, data_of
from engine.standalone.printed import read_rank
from engine.standalone.running import Ending
from engine.standalone.scores import read_results
from engine.steer.drafts import directive_from
from engine.workload.blocks import check_source, encode, find_blocks, first_frozen_change
from engine.workload.entry import has_main
from engine.workload.files import includes_of
from engine.workload.load import load_workload
from engine.workload.marks import check_marks


class Parser(NamedTuple):
    name: str
    parse: Callable[[str], object]
    samples: Sequence[str]
    words: Sequence[str]
    refusals: tuple[type[Exception], ...] = ()  # its clear errors, besides CucoError
    share: float = 1  # of the inputs; a slow parser gets fewer


@cache
def _moe():
    return load_workload("moe")


def _written(name, text):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_bytes(encode(text))
    return path


def _edits(reply):
    assert first_frozen_change(SOURCE, apply_reply(SOURCE, reply), "it") is None


def _edited(source):
    check_source(source, "it")
    return [apply_reply(source, reply) for reply in samples.REPLIES[:2]]


def _answer(reply):
    if isinstance(values := (find_json(reply) or {}).get("directive"), dict):
        Directive.of(**{"backend": "gin"} | {k: v for k in DIMENSIONS if (v := values.get(k))})
    parse_idea(reply)


def _events(text):
    """The SDK has decoded them by then."""
    events, decoded = Events(), []
    with suppress(ValueError, RecursionError):
        decoded = json.loads(text)
    for event in decoded if isinstance(decoded, list) else ():
        events.take(event if isinstance(event, dict) else {})
    return events.usage, events.outcome()


def _marks(source):
    knobs = find_knobs(source)
    retune(source, {name: knob.options[0] for name, knob in knobs.items()})
    check_marks(source, "it")


def _directives(source):
    directive = readback.stated_directive(source) or Directive.of(backend="gin")
    readback.contradiction(source, directive)
    return find_blocks(source) and readback.restate(source, directive)


def _manifest(text):
    _written("own/seed.cu", SOURCE + " ".join(sorted(_moe().spec.schedule.symbols())))
    _written("own/reference.py", "")
    workload = load_workload(str(_written("own/workload.toml", text)))
    return workload.spec.draw_checks(Random(0)), workload.environment({}), workload.named


def _config(text):
    _written(config_path(Path.cwd()), text)
    return load_config(Path.cwd())


def _flags(text):
    given = {"build": {"flags": [text]}}
    return load_workload(str(_written("main.cu", "int main() {}")), given=given).arguments()


def _card(text):
    return choose_cards(Need("code"), _written("cards/own.md", text).parent)


def _squeue(text):
    with patch.object(squeue, "ask", lambda *_: text):
        return [(job.wait, job.fate) for job in squeue.find_jobs()]


def _scontrol(text):
    with patch.object(srun, "ask", lambda *words: text if "job" in words else "n1 n2"):
        return srun._slots_of("12")


def _results(text):
    for name in ("metrics.json", "correct.json"):
        _written(name, text)
    return read_results(Path(), Ending(0, "", None))


def _evaluator(text):
    path = _written("evaluator/own.py", text)
    return contract_of(path), data_of(code_of(path))


def _wire(text):
    def send():
        with theirs, suppress(OSError):
            theirs.sendall(len(data := encode(text)).to_bytes(4) + data)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        theirs = socket.create_connection(listener.getsockname())
        with closing(Wire(listener.accept()[0])) as wire:
            Thread(target=send).start()
            assert isinstance(wire.receive(), dict)


def _breaking(source):
    return list(without_communication(replace(_moe(), files={"seed.cu": encode(source)})))


def _rewriting(text):
    """The preprocessor begins with a line marker, and a compiler that fails says something."""
    return rewrite(f'# 0 "./seed.cu"\n{text}', lambda name: name.startswith("."))


def _conversion(source):
    find_blocks(mark(source))
    return convert(source, Backend.GIN)


def parsers():
    sources, edited = (SOURCE, samples.SCRIPT), (EditError,)
    programs = files(
        "tests/data/programs/*.cu", "tests/data/programs/*/seed.cu", "docs/examples/*/*.cu"
    )
    manifests = [*files("workloads/moe/workload.toml"), samples.MANIFEST, samples.EVALUATED]
    configs = [*files(".cuco/config.toml"), samples.CONFIG]
    cards = [text[:600] for text in files("knowledge/gin-*.md", "knowledge/hardware-*.md")]
    evaluators = [
        *files("tests/data/standalone/by_flags.py"),
        "from a.b import evaluate\nf = 'a.txt'\n",
    ]
    code = programs, samples.PROGRAM_WORDS
    return [
        Parser("edits", _edits, samples.REPLIES, samples.REPLY_WORDS, edited),
        Parser("edited-source", _edited, sources, SOURCE_WORDS, edited),
        Parser("json-answers", _answer, samples.ANSWERS, JSON_WORDS, (UnusableError,)),
        Parser("stream-events", _events, samples.EVENTS, JSON_WORDS),
        Parser("novelty", fingerprint, sources, SOURCE_WORDS),
        Parser("markers", lambda s: check_source(s, "it", True), sources, SOURCE_WORDS),
        Parser("tune-marks", _marks, sources, SOURCE_WORDS),
        Parser("comments", has_main, sources, SOURCE_WORDS),
        Parser("includes", lambda s: list(includes_of(encode(s))), sources, SOURCE_WORDS),
        Parser("stated-directives", _directives, sources, SOURCE_WORDS),
        Parser("pins", lambda s: directive_from(parse_pins(s.split())), samples.PINS, DIMENSIONS),
        Parser("workload.toml", _manifest, manifests, TOML_WORDS, share=0.3),
        Parser("config.toml", _config, configs, TOML_WORDS, share=0.5),
        Parser(
            "profiles",
            lambda s: load_profile(str(_written("own.toml", s))),
            files("engine/clock/profiles/roce.toml"),
            TOML_WORDS,
            share=0.3,
        ),
        Parser("cards", _card, cards, ("+++\n", "[[either]]\n", *TOML_WORDS), share=0.5),
        Parser("shapes", lambda s: _moe().with_shape([s]), ["top-k,tokens=64, skew=2"], "=,"),
        Parser("flags", _flags, samples.FLAGS, ("-D", "-X", "-Xcompiler=", "-Wa", "-v,", " -")),
        Parser("hostfiles", lambda s: read_hostfile(_written("hosts", s)), samples.HOSTFILES, "=:"),
        Parser("squeue", _squeue, samples.SQUEUE, "|"),
        Parser("scontrol", _scontrol, samples.SCONTROL, ("gpu:", " GRES=", " Nodes=")),
        Parser(
            "printed",
            lambda s: read_rank(s, 0, ""),
            samples.PRINTED,
            ("Time:", " ms", "Verification:", "FAIL"),
            (RejectedError,),
        ),
        Parser("evaluator-results", _results, samples.METRICS, JSON_WORDS, (RejectedError,)),
        Parser("evaluators", _evaluator, evaluators, ("import ", "not ", "+ 1", ".a"), share=0.3),
        Parser("wire", _wire, samples.MESSAGES, JSON_WORDS, (ConnectionError,), share=0.3),
        Parser(
            "compiler-logs",
            lambda s: rejection(f"{s}.", "./seed.cu"),
            samples.COMPILER_LOGS,
            (" error: ", ":1", "' is not a member of '", ": No such file"),
        ),
        Parser(
            "emulator-rewriting",
            _rewriting,
            samples.PREPROCESSED,
            samples.PREPROCESSED_WORDS,
            (UnsupportedError,),
        ),
        Parser("breaking", _breaking, (SOURCE,), SOURCE_WORDS),
        Parser("terminal-text", lambda s: (plain(s), one_line(s)), samples.PRINTED, ("[/a]",)),
        Parser("analysis", lambda s: analyse(s).describe(), *code, share=0.1),
        Parser("conversion", _conversion, *code, (NoRuleError,), share=0.05),
        Parser("survey", lambda s: survey(s, ""), *code, share=0.05),
    ]
