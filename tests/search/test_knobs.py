import shutil

import pytest

from engine.errors import InputError
from engine.propose.knobs import Knob, find_knobs, retune
from engine.resources import bundled
from engine.workload.load import load_workload
from tests.support.sessions import with_comment

MALFORMED = [
    "constexpr int kA = 4;  // cuco: tune",
    "constexpr int kA = 4;  // cuco: tune 2 four",
    "constexpr int kA = 4;  // cuco: tune 2 010",
    "constexpr int kA = 2 * 2;  // cuco: tune 2 4",
    "constexpr float kA = 0.5;  // cuco: tune 2 4",
    "constexpr int kA = 4, kB = 2;  // cuco: tune 2 4",
    "int a = 4;  // cuco: tune 2 4",
    "// cuco: tune 2 4",
]


def block(*lines):
    return "\n".join(["// EVOLVE-BLOCK-START kernels", *lines, "// EVOLVE-BLOCK-END", ""])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "form",
    [
        "constexpr int kA = {};",
        "  static constexpr std::int64_t kA={}LL ;",
        "int const kA = {};",
        "#define kA {}",
        "# define kA ({})",
    ],
)
def test_only_the_value_is_rewritten(form, ending):
    before, after = (
        block(f"{form.format(value)}  // cuco: tune 16, -2 0").replace("\n", ending)
        for value in (-2, 16)
    )
    assert find_knobs(before) == {"kA": Knob("kA", -2, (-2, 0, 16))}
    assert retune(before, {"kA": 16, "kAbsent": 1}) == after


def test_several_knobs_change_at_once():
    source = block("#define A 1 // cuco: tune 100", "#define B 2 // cuco: tune 300")
    assert find_knobs(source)["A"].options == (1, 100)
    tuned = find_knobs(retune(source, {"A": 100, "B": 300}))
    assert [each.value for each in tuned.values()] == [100, 300]


def test_what_is_frozen_or_commented_out_is_no_knob():
    line = "constexpr int kA = 4;  // cuco: tune 2 4"
    source = f"{line}\n{block(f'// {line}')}{line}\n"
    assert find_knobs(source) == {}
    assert retune(source, {"kA": 2}) == source


@pytest.mark.parametrize("line", [*MALFORMED, "#define kFine 2 // cuco: tune 3"])
def test_a_malformed_mark_is_no_knob_and_a_seed_may_not_have_one(line, tmp_path):
    fine = "#define kFine 1 // cuco: tune 2"
    assert find_knobs(block(fine, line)) == {"kFine": Knob("kFine", 1, (1, 2))}
    seed = shutil.copytree(bundled("workloads") / "moe", tmp_path / "moe") / "seed.cu"
    text = with_comment(seed.read_text(), "kernels", f"\n{fine}\n{line}")
    seed.write_text(text)
    with pytest.raises(InputError, match=f"seed.cu:{text.splitlines().index(line) + 1}: "):
        load_workload(str(seed))
