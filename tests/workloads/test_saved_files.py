"""Files as people save them give what clean ones give, or a message with the line and the fix."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from engine.config import load_config
from engine.errors import InputError
from engine.fastpath.mark import mark
from engine.propose.knobs import find_knobs
from engine.workload.blocks import check_source, decode, encode, find_blocks
from engine.workload.load import load_workload
from engine.workload.marks import check_marks, find_marks
from tests.conftest import ROOT, git
from tests.support.scripted_model import model_fixture, swapping  # noqa: F401

EXAMPLES = ROOT / "docs/examples"
BOM = b"\xef\xbb\xbf"
FOLDER = "données 数据/my work"
KNOB = "constexpr int kThreads = 32;  // cuco: tune 32 64 128"
FEW = "--pin", "BACKEND=Host,placement=Deferred", "--seed", 1


def as_saved(data):
    data = data.replace(b"Each rank", b"\xc9ach rank").replace(b"\n  ", b"\n\t")
    return BOM + data.rstrip(b"\n").replace(b"\n", b"\r\n")


def restyled(data):
    """Each marker, and the knob's mark, in a style of its own."""
    data = data.replace(b"// EVOLVE-BLOCK-START kernels", b"/* EVOLVE-BLOCK-START kernels */")
    data = data.replace(b"// EVOLVE-BLOCK-START schedule", b"// # EVOLVE-BLOCK-START schedule")
    data = data.replace(b"// EVOLVE-BLOCK-END", b"\t/*EVOLVE-BLOCK-END*/ ", 1)
    return data.replace(b"// cuco: tune 32 64 128", b"/* CUCO: Tune 32, 64, 128 */")


@pytest.fixture
def clean(repo):
    return shutil.copytree(EXAMPLES / "3-staged", repo / "clean")


@pytest.fixture
def saved(repo, clean):
    (folder := repo / FOLDER).mkdir(parents=True)
    (folder / "glätten 1.cu").write_bytes(as_saved(restyled((clean / "smooth.cu").read_bytes())))
    manifest = (clean / "workload.toml").read_text().replace("smooth.cu", "glätten 1.cu")
    manifest = b"# Each rank\n" + manifest.replace("all-gather", "All-Gather").encode()
    (folder / "workload.toml").write_bytes(as_saved(manifest))
    return load_workload(str(folder))


def frozen(data):
    source = decode(data)
    edges = [0, *(at for each in find_blocks(source) for at in (each.start, each.end)), None]
    return [encode(source[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)]


def output_of(*command, given=None):
    return subprocess.run(command, input=given, capture_output=True, check=True).stdout


def check_bytes(cuco, listed, saved):
    """Every candidate keeps the seed's frozen bytes, in `show`, `diff` and its commit."""
    path, seed = saved.seed_path, encode(saved.seed)
    for each in (each for each in listed if each["commit"]):
        source = cuco("show", each["id"], "--source").stdout_bytes
        assert frozen(source) == frozen(seed)
        assert source.count(b"\n") == source.count(b"\r\n")
        name = f"{each['commit']}:{FOLDER}/{path.name}"
        assert output_of("git", "cat-file", "--filters", name) == source
        if patch := cuco("diff", each["id"], "--against", 1).stdout_bytes:
            output_of("git", "apply", given=patch)
            assert path.read_bytes() == source
            path.write_bytes(seed)


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_the_rules_search_it_as_they_do_a_clean_one(cuco, listed, table, clean, saved, autocrlf):
    git("config", "core.autocrlf", autocrlf)
    git("add", ".")
    git("commit", "-qm", "Add both")
    searches = []
    for folder in (clean, saved.folder):
        cuco("run", folder, *FEW, "--review", "NONE", "--candidates", 5, "--headless")
        searches.append([(each["directive"], each["knobs"], each["ms"]) for each in listed()])
    assert searches[0] == searches[1]
    assert {"kThreads": 128} in [knobs for _, knobs, _ in searches[1]]
    check_bytes(cuco, listed(), saved)
    assert git("diff", "--stat", "HEAD", listed()[0]["commit"]) == ""


def test_a_models_edit_and_a_persons_seed_keep_its_bytes(cuco, listed, table, saved, model):
    old = "  const size_t row = size_t(blockIdx.x) * width;"
    model.then(
        "code", swapping(old, "  const size_t row = 1ul * blockIdx.x * width;  // table: 0.5")
    )
    cuco("run", saved.folder, *model.flags, "--seed", 1, "--candidates", 6, "--headless")
    sources = [cuco("show", each["id"], "--source").stdout_bytes for each in listed()]
    source = next(each for each in sources if b"table: 0.5" in each)
    assert b"\tconst size_t row = 1ul * blockIdx.x * width;  // table: 0.5\r\n" in source
    by_another_editor = source.removeprefix(BOM).replace(b"\r\n", b"\n") + b"\n"
    Path("mine.cu").write_bytes(by_another_editor.replace(b"table: 0.5", b"table: 0.25"))
    cuco("seed", "mine.cu")
    cuco("seed", "--preset", "GIN-Split")
    cuco("resume", "--headless", "--model", "none", "--candidates", 9)
    assert sum(each["origin"] == "person" and bool(each["commit"]) for each in listed()) == 2
    check_bytes(cuco, listed(), saved)


def test_it_builds_and_runs_with_a_header_on_its_first_line(cuco, saved, emulator):
    (saved.folder / "größe.h").write_bytes(as_saved(b"// Each rank\nconstexpr int kOne = 1;\n"))
    first = '#include "größe.h"\r\nstatic_assert(kOne == 1);\r\n'.encode()
    saved.seed_path.write_bytes(BOM + first + encode(saved.seed).removeprefix(BOM))
    flags = "--target", "Emulator", "--profile", "RoCE", "--shape", "ROWS=64"
    assert "roce" in cuco("check", FOLDER, *flags).stdout


def test_init_reads_it_as_a_clean_one_and_marking_only_adds_lines(cuco, repo):
    data = (EXAMPLES / "1-standalone/smooth.cu").read_bytes()
    drafts = []
    for version in (data, as_saved(data)):
        Path("smooth.cu").write_bytes(version)
        drafts.append(cuco("init", "smooth.cu", "--print").stdout)
    assert drafts[0] == drafts[1]
    cuco("init", "smooth.cu", "--mark")
    marked = Path("smooth.cu").read_bytes()
    assert len(find_blocks(decode(marked))) == len(find_blocks(mark(decode(data)))) > 0
    assert re.sub(rb"[ \t]*// EVOLVE-BLOCK-.*\r\n", b"", marked) == as_saved(data)


@pytest.mark.parametrize(
    ("file", "old", "new", "fix"),
    [
        ("smooth.cu", "EVOLVE-BLOCK-START k", "EVOLVE_BLOCK_START k", "// EVOLVE-BLOCK-START"),
        ("smooth.cu", "EVOLVE-BLOCK-START k", "evolve-block-begin k", "// EVOLVE-BLOCK-START"),
        ("smooth.cu", "EVOLVE-BLOCK-END", "EVOLV-BLOCK-END", "// EVOLVE-BLOCK-END"),
        ("smooth.cu", "EVOLVE-BLOCK-END", "EVOLVE\u2013BLOCK\u2013END", "// EVOLVE-BLOCK-END"),
        ("smooth.cu", "EVOLVE-BLOCK-", "=== EVOLVE BLOCK ", "// EVOLVE-BLOCK-START"),
        ("smooth.cu", "}\n// EVOLVE", "}  // EVOLVE", "on a line of its own"),
        ("smooth.cu", "// EVOLVE", "# EVOLVE", "// EVOLVE-BLOCK-START"),
        ("smooth.cu", "// EVOLVE", "/* EVOLVE", "leaves its comment open"),
        ("smooth.cu", "// EVOLVE", "EVOLVE", "// EVOLVE-BLOCK-START"),
        ("smooth.cu", "// EVOLVE-BLOCK-START k", "// EVOLVE-BLOCK-END k", "START` on a line a"),
        ("smooth.cu", "cuco: tune", "cuco tune", "Did you mean `cuco: tune`"),
        ("smooth.cu", "cuco: tune", "cuko: tune", "Did you mean `cuco: tune`"),
        ("smooth.cu", "cuco: tune", "cuco: try", "Did you mean `cuco: tune`"),
        ("smooth.cu", "struct State", "#define A 1 // cuco: tune 2\nstruct State", "no evolve"),
        ("workload.toml", "source", "SOURCE", "Did you mean 'source'"),
        ("workload.toml", "[emulator.widths]", "[emulator.width]", "Did you mean 'widths'"),
        ("workload.toml", "all-gather", "allgather", "Did you mean 'all-gather'"),
        ("workload.toml", '["smooth"]', '"smooth"', 'before = ["smooth"]'),
        ("workload.toml", '"gather"', '"gather."', "'gather.' is not a name"),
        ("workload.toml", "before", "ranks = 4\nbefore", "above the first [table]"),
        ("workload.toml", "source", "sources = [\n]\nsource", "under [build]"),
        ("workload.toml", '"mine"', "\u201cmine\u201d", "LEFT DOUBLE QUOTATION MARK"),
    ],
)
def test_a_slip_gets_its_line_and_the_nearest_valid_form(clean, file, old, new, fix):
    text = (clean / file).read_text()
    line = text[: text.index(old)].count("\n") + 1
    (clean / file).write_bytes(text.replace(old, new).replace("\n", "\r\n").encode())
    with pytest.raises(InputError) as caught:
        load_workload(str(clean))
    assert re.search(rf"{file}(:{line}:|.*line {line}\b)", caught.value.cause)
    assert fix in f"{caught.value.cause} {caught.value.remedy}"


def test_what_only_mentions_blocks_or_tuning_is_left_alone():
    source = (
        "// Only text between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END may change.\n"
        "// The evolve block\n// Evolve blocks follow\n// evolve the block\n"
        'void evolve_block_end();\nconst char* text = "EVOLVE-BLOCK-START";\n'
        "# EVOLVE-BLOCK-START\n"
        "TILE = 32  # cuco: tune 16 64\n"
        "# OLD = 8  # cuco: tune 4\n"
        "constexpr int kA = 4;  // tuned for 2 ranks\n"
        "constexpr int kB = 4;  // can tune 2 or 4\n"
        "# EVOLVE-BLOCK-END\n"
    )
    check_source(source, "any.py")
    check_marks(source, "any.py")
    assert list(find_knobs(source)) == ["TILE"]


@pytest.mark.parametrize(
    "marker",
    ["// ==== EVOLVE-BLOCK-{} ====", "//! EVOLVE-BLOCK-{}: tiles", "//\xa0EVOLVE-BLOCK-{}"],
)
@pytest.mark.parametrize(
    "knob",
    [
        "constexpr int kTile{32};  // cuco: tune 16 64",
        "const int kTile = 32;  // rows for each block; cuco: tune 16 64",
        "#define kTile 32  /* rows */  // cuco: tune 16 64",
    ],
)
def test_markers_in_banners_and_marks_after_a_remark(marker, knob):
    prose = "// Mark a constant with cuco: tune 1 2 to have it searched."
    source = "\n".join([marker.format("START"), prose, knob, marker.format("END"), ""])
    check_source(source, "a.cu", is_compiled=True)
    check_marks(source, "a.cu")
    assert [each[:3] for each in find_marks(source)] == [("kTile", 32, (16, 64))]


def test_a_block_that_opens_inside_another_names_both_lines():
    with pytest.raises(InputError, match=r"a\.cu:3: .* from line 1 is still open") as caught:
        find_blocks("// EVOLVE-BLOCK-START\n\n// EVOLVE-BLOCK-START\n", "a.cu")
    assert "`// EVOLVE-BLOCK-END` on a line above" in caught.value.remedy


def test_a_knob_that_no_search_would_reach_is_refused(cuco, table, clean):
    plain = re.sub("// EVOLVE.*\n", "", (EXAMPLES / "2-harnessed/smooth.cu").read_text())
    (clean / "smooth.cu").write_text(plain)
    shutil.copy(EXAMPLES / "2-harnessed/workload.toml", clean)
    line = plain.splitlines().index(KNOB) + 1
    assert f"smooth.cu:{line}: kThreads is marked" in cuco("run", clean, code=2).stderr
    (clean / "smooth.cu").write_text(plain.replace(KNOB, '#include "knobs.h"'))
    (clean / "knobs.h").write_text(KNOB)
    assert "knobs.h:1: kThreads is marked" in cuco("check", clean, code=2).stderr


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("file", ["smooth.cu", "workload.toml"])
def test_utf_16_is_named(cuco, clean, file, encoding):
    (clean / file).write_text((clean / file).read_text(), encoding=encoding)
    assert f"{file}:1: it is saved as UTF-16" in cuco("check", clean, code=2).stderr


def test_the_config_as_saved_and_in_any_case(repo):
    (path := repo / ".cuco/config.toml").parent.mkdir()
    text = (
        '# Each rank\n[search]\n  review = "diffs"\n  selection = "beam"\n[model]\neffort = "low"\n'
    )
    path.write_text(text)
    expected = load_config(repo)
    path.write_bytes(as_saved(re.sub('".*"', lambda value: value[0].upper(), text).encode()))
    assert load_config(repo) == expected and expected.search.selection == "beam"
    path.write_text(text.replace("effort", "islands"))
    with pytest.raises(InputError, match=r"line 6") as caught:
        load_config(repo)
    assert "under [search]" in caught.value.remedy
