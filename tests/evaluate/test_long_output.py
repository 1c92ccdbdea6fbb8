"""A program's verdict counts wherever it stands in what it prints."""

import json

import pytest

from engine.emulate.output import abridged
from engine.emulate.standalone import printed_failure
from engine.limits import MAX_LOG_BYTES
from engine.standalone.printed import read_verdicts

CHATTER = "a step is done\n" * 8000
PROGRAM = """
#include <cstdio>
int main() {
  for (int i = 0; i < 16000; ++i) puts(i == 8000 ? "the check FAILED" : "a step is done");
}
"""


def test_a_failure_in_the_middle_of_a_long_output_fails_the_check(cuco, emulator, repo):
    (repo / "chatty.cu").write_text(PROGRAM)
    said = cuco("check", "chatty.cu", "--target", "emulator", "--ranks", 1, "--json", code=1)
    assert json.loads(said.stdout)["findings"][0]["message"] == "it prints: the check FAILED"


def test_passes_in_the_middle_are_counted():
    short = abridged(CHATTER + "[0] Verification: PASS\n[1] Verification: PASS\n" + CHATTER)
    assert read_verdicts(short, "it", "") == 2
    assert len(short) < MAX_LOG_BYTES + 200


@pytest.mark.parametrize("verdict", ["FAIL", "Verification: WRONG"])
@pytest.mark.parametrize("line_end", ["\n", " "])
def test_many_passes_do_not_hide_a_failure(verdict, line_end):
    passes = "Verification: PASS\n" * 8000
    short = abridged(f"{passes}{verdict}\n{passes}".replace("\n", line_end))
    assert f"\n{verdict}\n" in short
    assert len(short) < 2 * MAX_LOG_BYTES


def test_a_cut_neither_makes_nor_breaks_a_word():
    for shift in range(12):
        lead = "x" * (MAX_LOG_BYTES // 2 - shift) + " "
        assert not printed_failure(abridged(f"{lead}FAILSAFE\n{CHATTER}"))
        assert printed_failure(abridged(f"{lead}FAILURE\n{CHATTER}"))
