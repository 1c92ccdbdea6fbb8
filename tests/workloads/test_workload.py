import re
import shutil

import pytest

from engine.errors import InputError
from engine.propose.lowering import lower
from engine.space.directive import Directive
from engine.workload.blocks import decode, encode, first_frozen_change
from engine.workload.load import load_workload


@pytest.fixture
def folder(moe, tmp_path):
    return shutil.copytree(moe.folder, tmp_path / "workloads" / "moe")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("ranks = 2", "ranks = ", "not valid TOML: .*line 2"),
        ("ranks = 2", "rank = 2", "unknown key 'rank'.*Did you mean 'ranks'"),
        ("ranks = 2", "ranks = 0", "ranks: Input should be greater"),
        ("tolerance = 0.01", "tolerence = 0.01", "'outputs.y.tolerence'.*Did you mean 'tolerance'"),
        ('before = ["q', 'befor = ["q', r"'schedule.step\[4\].befor'.*Did you mean 'before'"),
        ("to = 1499", "too = 1499", r"'check\[1\].tokens.too'.*Did you mean 'to'"),
        ("to = 1499", "to = 1", "'from' is above 'to'"),
        ("idle = 1", "idel = 1", "sets 'idel'"),
        ("hidden = 7168", 'hidden = "wide"', "shape.hidden: Input should be a valid number"),
        ("idle = 0", "M = true", "shape.M: Input should be a valid integer"),
        ('stage = "sort', 'stge = "sort', "Did you mean 'stage'"),
        ('"reference.py"', '"seed.cu"', "seed.cu is not valid Python"),
        ('"reference.py"', '"a\\u0000b"', "a NUL character"),
        ('"quantise"', '"quantize"', "names 'quantize', which seed.cu does not have"),
        ('"quantise"', '"quantise(); system"', "is not a name"),
        (
            'exchange = "combine"',
            'stage = "sort_tokens"\n[[schedule.step]]\nexchange = "combine"',
            "must directly follow an all-to-all",
        ),
        ('route = "dispatch_route"', "", "needs a route"),
        ('exchange = "combine"', 'exchange = "dispatch"', "same name"),
        ('"reference.py"', '"../reference.py"', "outside the workload's folder"),
        ('"reference.py"', '"gone.py"', "gone.py: No such file"),
    ],
)
def test_a_bad_manifest_names_the_file_the_cause_and_the_remedy(folder, old, new, words):
    manifest = folder / "workload.toml"
    manifest.write_text(manifest.read_text().replace(old, new, 1))
    with pytest.raises(InputError) as caught:
        load_workload(str(folder))
    assert str(folder) in caught.value.cause
    assert re.search(words, f"{caught.value.cause} {caught.value.remedy}")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("// EVOLVE-BLOCK-END\n\n//", "//", r"seed.cu:\d+: unexpected EVOLVE-BLOCK-START"),
        ("// EVOLVE-BLOCK-END\n\nCUCO", "CUCO", "never closed"),
        ("START schedule", "START", "exactly one block named 'schedule'"),
    ],
)
def test_bad_markers(folder, moe, old, new, words):
    (folder / "seed.cu").write_text(moe.seed.replace(old, new))
    with pytest.raises(InputError, match=words):
        load_workload(str(folder))


def test_a_bundled_name_means_the_repositorys_copy_if_there_is_one(folder, tmp_path, moe):
    assert load_workload("moe", tmp_path).folder == folder
    assert load_workload("moe", folder).folder == moe.folder


def test_a_workload_can_be_named_by_its_files(folder):
    assert load_workload(str(folder / "seed.cu")) == load_workload(str(folder / "workload.toml"))
    with pytest.raises(InputError, match="is not the source"):
        load_workload(str(folder / "reference.py"))


def test_files_as_windows_saves_them_keep_their_frozen_bytes(folder, moe):
    for name in ("seed.cu", "workload.toml"):
        text = moe.files[name].replace(b"\n", b"\r\n").replace(b"SwiGLU", b"Sw\xefGLU")
        (folder / name).write_bytes(b"\xef\xbb\xbf" + text)
    workload = load_workload(str(folder))
    lowered = encode(lower(workload.seed, workload.spec.schedule, Directive.of(backend="gin")))
    assert workload.spec.schedule == moe.spec.schedule
    assert lowered.count(b"\n") == lowered.count(b"\r\n")
    assert lowered.startswith((folder / "seed.cu").read_bytes().partition(b"class Schedule")[0])
    assert first_frozen_change(workload.seed, decode(lowered), "") is None


def test_a_change_to_frozen_text_is_located(moe):
    line = moe.seed.splitlines().index(
        "constexpr int kScaleBlock = 128;  // values that share one int8 scale"
    )
    assert (
        first_frozen_change(moe.seed, moe.seed.replace("Block = 128", "Block = 64"), "") == line + 1
    )
    assert first_frozen_change(moe.seed, moe.seed + "int extra;\n", "") is not None
    assert first_frozen_change(moe.seed, moe.seed.replace("kVector = 8", "kVector = 4"), "") is None


def test_a_mistyped_file_is_not_taken_for_a_workloads_name():
    with pytest.raises(InputError, match=r"no file or folder 'smoth\.cu'"):
        load_workload("smoth.cu")
