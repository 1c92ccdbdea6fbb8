"""A slice of `python -m benchmarks.fuzz`, and the inputs on which it once found a fault."""

import math

import pytest

from benchmarks.fuzz.parsers import Parser, parsers
from benchmarks.fuzz.samples import HUNK, SOURCE
from benchmarks.fuzz.trial import Trial

PARSERS = {each.name: each for each in parsers()}
# Linear work on so much takes a moment, and quadratic work is stopped as a hang.
MANY = 100_000
DIGITS = "9" * 5000  # more than Python turns into a number
NESTED = "namespace a {" * 2000 + "}" * 2000
BLOCK = "// EVOLVE-BLOCK-START kernels\n@\n// EVOLVE-BLOCK-END\n"

# The parser, what it should make of the input, and the input.
ONCE_FAULTY = {
    "blank lines in a reply": (
        "edits",
        "taken",
        BLOCK.replace("@", "a();" + "\n" * 30_000 + "b();"),
    ),
    "blank lines before a search": ("edits", "taken", HUNK.replace("H\n", "H" + "\n" * MANY, 1)),
    "spaces after a fence": ("edits", "refused", "```" + " " * MANY + "`"),
    "a run of dots": ("edits", "taken", BLOCK.replace("@", "a();\n// " + "." * MANY + "x")),
    "spaces before prose": ("edits", "refused", " " * MANY + "words\n  x[at] *= 3;\n"),
    "blank lines around JSON": ("json-answers", "refused", "\n" * MANY + "a"),
    "JSON that keeps breaking": ("json-answers", "refused", '{"a" 1\n' * MANY),
    "open comments in new code": ("novelty", "taken", "/* " * MANY),
    "open raw strings in new code": ("novelty", "taken", 'R"(' * MANY),
    "escaped quotes in new code": ("novelty", "taken", '"' + '\\"' * MANY),
    "open comments": ("comments", "taken", "/* " * MANY),
    "escaped quotes": ("comments", "taken", '"' + '\\"' * MANY),
    "a banner before a mark": ("tune-marks", "taken", SOURCE + "#" * 30_000 + " tune"),
    "nested arrays": ("config.toml", "refused", "a = " + "[" * 5000),
    "an endless key": ("config.toml", "refused", "a." * MANY + "a = 1"),
    "a huge number": ("config.toml", "refused", f"[search]\nislands = {DIGITS}"),
    "a NUL in a path": ("config.toml", "refused", '[cluster]\nhostfile = "a\\u0000"'),
    "an unknown user's home": ("config.toml", "taken", '[cluster]\nhostfile = "~no-one/hosts"'),
    "a mistake after many lines": ("config.toml", "refused", "# a\n" * 20_000 + "unknown = 1"),
    "a number beyond 64 bits": ("workload.toml", "refused", f"shape.a = {2**70}"),
    "nested arrays in a card": ("cards", "taken", "+++\na = " + "[" * 5000 + "\n+++\ntext"),
    "a flag that is not UTF-8": ("flags", "refused", "-U\udcff"),
    "nested Python": ("evaluators", "refused", "a = " + "not " * MANY + "1"),
    "a message that is no object": ("wire", "refused", "[1]"),
    "a message that is no JSON": ("wire", "refused", "{"),
    "a huge count of GPUs": ("scontrol", "taken", f" Nodes=n CPU_IDs=0 GRES=gpu:{DIGITS}"),
    "blank lines from Slurm": ("scontrol", "taken", "\n" * MANY),
    "a huge line number": ("compiler-logs", "taken", f"./seed.cu({DIGITS}): error: a"),
    "an endless error": ("compiler-logs", "taken", "a:1" * MANY),
    "a huge operand": ("emulator-rewriting", "taken", f'asm volatile("a %{DIGITS};");'),
    "nested operands": ("emulator-rewriting", "taken", 'asm("a %0;" :' + ' "f"(x[' * 10_000),
    "nested braces in new code": ("novelty", "taken", "{" * MANY + "}" * MANY),
    "open launches": ("emulator-rewriting", "taken", "0]<<<f(" * 10_000),
    "brackets before a launch": ("emulator-rewriting", "taken", ")" * 5000 + "<<<1, 1>>>()"),
    "open raw strings": ("emulator-rewriting", "taken", 'R"(' * MANY),
    "open comments in a seed": ("breaking", "taken", "/* " * MANY),
    "nested namespaces": ("analysis", "refused", NESTED),
    "nesting in a conversion": ("conversion", "refused", NESTED),
    "many globals": ("analysis", "taken", "int a;\n" * 15_000),
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_is_taken_or_refused_in_words(name):
    trial = Trial(PARSERS[name], seed=0)
    assert trial.outcome(PARSERS[name].samples[0]) == "taken"
    trial.damage(math.ceil(40 * PARSERS[name].share))
    assert trial.tally.findings == {}


@pytest.mark.parametrize(("name", "outcome", "text"), ONCE_FAULTY.values(), ids=ONCE_FAULTY)
def test_an_input_that_once_crashed_or_stalled(name, outcome, text):
    assert Trial(PARSERS[name], seed=0).outcome(text) == outcome


def test_a_call_that_never_closes_is_left_as_it_is():
    (broken, *_) = PARSERS["breaking"].parse("ncclGetLsaPointer(a, ncclGetLsaPointer(b, 0, 1)")
    assert broken.seed.endswith("ncclGetLsaPointer(a, ncclGetLocalPointer(b, 0)")


def test_the_fuzzer_reports_a_crash_and_a_hang(monkeypatch):
    def parse(text):
        while "\r" in text:
            pass
        return int(text)

    monkeypatch.setattr("benchmarks.fuzz.trial._HANG_SECONDS", 0.01)
    trial = Trial(Parser("faulty", parse, ["1\n2"], ["3"]), seed=0)
    trial.damage(100)
    assert {each.kind for each in trial.tally.findings} == {"ValueError", "hang"}


def test_pythons_warnings_about_an_evaluator_are_not_printed(recwarn):
    assert Trial(PARSERS["evaluators"], seed=0).outcome("def evaluate(a): 1or 2\n") == "taken"
    assert not recwarn.list
