"""A person's own candidates: by command, through the inbox, and from an editor."""

import shlex
import shutil
from pathlib import Path

import pytest

from engine.propose.knobs import find_knobs, retune
from engine.space.presets import PRESETS
from tests.conftest import ROOT, git, until
from tests.support.sessions import Session, session_fixture, with_comment  # noqa: F401

INBOX = Path(".cuco/inbox")


def yours(session):
    return [each for each in session.candidates() if each.origin == "person"]


def faster(session, factor=0.5, block="kernels"):
    return with_comment(session.source(2), block, f"table: {factor}")


def test_a_seed_runs_next_and_within_the_budget(session):
    session.hold(candidates=8)
    session("seed", "--directive", "backend=gin,chunks=5", "--island", 1)
    session("seed", "--preset", "host-overlap")
    assert len(session.finish()) == 8
    by_directive, by_preset = yours(session)
    assert session.order()[:5] == [1, 2, 3, by_preset.id, by_directive.id]
    assert (by_directive.island, by_directive.directive.chunks) == (1, 5)
    assert (by_preset.directive, by_preset.status) == (PRESETS["host-overlap"], "failed")
    session.check_git()


def test_a_new_island_grows_from_its_seed_s_kernels(session):
    session.hold(candidates=24)
    Path("mine.cu").write_text(faster(session))
    said = session("seed", "mine.cu", "--island", 2)
    assert said == "seeded island 2 with #11, from mine.cu\n"
    session.finish()
    children = [each for each in session.candidates()[11:] if each.island == 2]
    assert children[0].parent == 11
    assert all("// table: 0.5" in session.source(each.id) for each in children)
    assert "// table: 0.5" in git("show", "cuco/s/best:workloads/moe/seed.cu")
    assert git("rev-parse", f"{session.candidate(11).commit}^") == session.candidate(1).commit


def test_the_rules_leave_a_person_s_schedule_alone(session):
    session.hold(candidates=20)
    Path("mine.cu").write_text(faster(session, 0.1, "schedule"))
    session("seed", "mine.cu", "--island", 2)
    listed = session.finish()
    assert len(listed) == 20
    assert session.status()["best"]["id"] == 11
    own = session.source(11)
    defaults = {name: knob.value for name, knob in find_knobs(own).items()}
    for child in (each for each in listed if each["parent"] == 11):
        assert retune(session.source(child["id"]), defaults) == own
    assert git("log", "-1", "--format=%s", "cuco/s/best") == "Schedule moe by hand"


def test_a_revision_seeds_a_finished_session(session):
    session.start(candidates=3, manner="--headless")
    Path("workloads/moe").mkdir(parents=True)
    Path("workloads/moe/seed.cu").write_text(source := faster(session, 0.1))
    git("add", "workloads")
    git("commit", "-qm", "Mine")
    git("branch", "workloads")  # a folder has that name too
    assert "the budget grew to 4" in session("seed", "workloads")
    session("undo")
    assert session.status()["budget"]["candidates"] == 3
    assert "`cuco resume`" in session("seed", "HEAD")
    assert len(session.finish()) == 4
    assert session.source(session.status()["best"]["id"]) == source


def test_a_candidate_joins_another_island_without_running_again(session, pace):
    session.prepare(results=2, candidates=20)
    session("seed", 3, "--island", 2)
    session("undo")
    assert (session.status()["islands"], session.candidate(3).visits) == (2, ())
    assert "is the same code" in session("seed", session.candidate(3).commit, "--island", 2)
    listed = session.finish()
    assert next(each["parent"] for each in listed if each["island"] == 2) == 3
    assert len(pace.ended()) == 19


def test_undoing_a_seed_keeps_what_came_after_it(session):
    session.hold(candidates=6)
    session("seed", "--directive", "backend=gin,chunks=5", "--island", 2)
    session("seed", "--directive", "backend=gin,chunks=7", "--island", 3)
    assert session.step() == 8
    assert "#8 is running by now" in session("undo", code=2)
    session("undo")
    assert (session.candidate(7).status, session.status()["islands"]) == ("withdrawn", 4)

    session("seed", 2, "--island", 2)
    session("budget", "--candidates", 12)
    session.step(4)
    assert "too few" in session("undo", code=2)
    session("undo")
    assert len(session.finish()) == 12


def test_an_odd_name_and_odd_bytes_reach_git_as_they_are(session):
    session.start(candidates=2, manner="--headless")
    name = "-[bold]\x1b[2J\nCuco-Id: 99\udcff.cu"
    data = faster(session).encode().replace(b"table: 0.5", b"table: 0.5 \xff\x1b[2J")
    Path(name).write_bytes(data)
    assert "\x1b" not in session("seed", "--", name)
    session("resume", "--headless")
    assert "\x1b" not in session("show", 3) + session("log") + session("list")
    assert git("rev-parse", "cuco/s/best:workloads/moe/seed.cu") == git("hash-object", "--", name)
    assert git("log", "-1", "--format=%(trailers:key=Cuco-Id)", "cuco/s/best") == "Cuco-Id: 3"
    session.check_git()


SAVES = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: f"\ufeff{text}",
    "no last line end": str.rstrip,
    "a last line of spaces": lambda text: f"{text}\n  \n",
    "trimmed": lambda text: text.replace(" \n", "\n"),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_how_an_editor_saves_makes_no_new_program(session, moe, line_end):
    shutil.copytree(moe.folder, "mine")
    untidy = moe.seed.replace(";\n", "; \n")
    Path("mine/seed.cu").write_text(untidy, newline=line_end)
    session.start(workload="./mine", candidates=2, manner="--headless")
    for name, save in SAVES.items():
        Path("saved.cu").write_text(save(untidy), newline="")
        assert "with #1 (saved.cu is the same code)" in session("seed", "saved.cu"), name
        session("undo")

    edit = with_comment(untidy, "kernels", "mine")
    Path("saved.cu").write_text(SAVES["bom"](SAVES["cr"](edit)), newline="")
    session("seed", "saved.cu")
    assert session.source(3) == edit.replace("\n", line_end)
    assert session.candidate(3).family  # the schedule is still the seed's, for the rules to write


def test_refusals(session, moe):
    session.prepare("--link", "pcie", results=2)
    session("veto", 3)
    Path("frozen.cu").write_text(f"// mine\n{moe.seed}")
    Path("unclosed.cu").write_text(moe.seed.replace("EVOLVE-BLOCK-END", "", 1))
    Path("empty.cu").touch()
    Path("powershell.cu").write_text(moe.seed, "utf-16")
    Path("vetoed.cu").write_text(session.source(3))
    for arguments, words in [
        ((), "Give one of"),
        ((2, "--preset", "gin-split"), "Give one of"),
        (("--preset", "gin-splat"), "Did you mean 'gin-split'"),
        (("--preset", "lsa-split"), "only GIN crosses"),
        (("--preset", "gin-split", "--island", 3), "or 2 for a new one"),
        (("--edit", 2, "--island", -1), "no island -1"),
        (("--directive", "chunks=4"), "needs a backend"),
        (("--directive", "backend=gin,scope=rail"), "A model can write it"),
        (("frozen.cu",), "frozen.cu:1: text outside"),
        (("unclosed.cu",), "unexpected EVOLVE-BLOCK-START"),
        (("empty.cu",), "empty.cu is empty"),
        (("powershell.cu",), "save the whole file as UTF-8"),
        (("vetoed.cu", "--island", 2), "is vetoed"),
        ((2,), "on island 0 already"),
        ((99,), "no candidate 99"),
        (("HEAD",), "no git revision that has workloads/moe/seed.cu"),
        (("--", "--output"), "no git revision"),
        (("",), "no git revision"),
        (("x" * 5000,), "no git revision"),
    ]:
        assert words in session.refuses("seed", *arguments), arguments


def test_the_inbox_takes_each_save_once(session, tmp_path):
    session.hold()
    (INBOX / ".mine.cu.swp").write_text("an editor's own file")
    (INBOX / ".mine.cu").write_text(first := faster(session))
    (INBOX / ".mine.cu").rename(INBOX / "mine.cu")
    until(lambda: len(yours(session)) == 1)
    (tmp_path / "elsewhere.cu").write_text(second := faster(session, 0.6))
    (tmp_path / "elsewhere.cu").rename(INBOX / "island-2 fused.cu")
    until(lambda: len(yours(session)) == 2)
    (INBOX / "island-2 fused.cu").touch()
    (INBOX / "mine.cu").write_text(third := faster(session, 0.7))
    until(lambda: len(yours(session)) == 3)
    session("pause")
    assert len(session.finish()) == 12
    found = [(each.island, each.status, session.source(each.id)) for each in yours(session)]
    assert found == [(0, "verified", first), (2, "verified", second), (0, "verified", third)]
    assert (INBOX / "mine.cu").read_text() == third
    assert not session.log("warning")


def test_a_bad_file_in_the_inbox_is_reported_once(session):
    session.start("--review", "directives")
    session.reach("waiting")
    (INBOX / "folder.cu").mkdir()
    (INBOX / "link.cu").symlink_to("nowhere")
    (INBOX / "closed.cu").symlink_to("x" * 300)  # even asking what it is fails
    (INBOX / "[red]\udcff.cu").write_bytes(b"\x00\xff")
    (INBOX / "island-9.cu").write_text(faster(session))
    until(lambda: len(session.log("warning")) == 2)
    (INBOX / "island-9.cu").rename(INBOX / "island-1.cu")
    until(lambda: len(session.order()) == 3)  # a person's code needs no approval
    binary, misplaced = session.log("warning")
    assert binary.startswith("[red]?.cu in the inbox was refused")
    assert "no island 9" in misplaced


def test_files_saved_while_paused_are_taken_but_not_older_ones(session, moe):
    INBOX.mkdir(parents=True)
    (INBOX / "before.cu").write_text(with_comment(moe.seed, "kernels", "for another session"))
    session.prepare(candidates=5)
    source = faster(session)
    (INBOX / "WINDOWS.CU").write_bytes(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    assert len(session.finish()) == 5
    assert [session.source(each.id) for each in yours(session)] == [source]


@pytest.fixture
def editor(tmp_path, monkeypatch):
    """Sets $EDITOR to a script, which has the file as $1."""

    def use(script):
        (path := tmp_path / "my editor").write_text(script)
        monkeypatch.setenv("EDITOR", shlex.join(["sh", str(path)]))

    return use


HALVE = "sed -i '/START kernels/a // table: 0.5' \"$1\""


def test_an_edit_is_the_child_of_what_was_edited(session, editor):
    session.start(candidates=3, manner="--headless")
    editor(HALVE)
    session("seed", "--edit", 3, "--island", 1)
    edit = session.finish()[-1]
    assert (edit["parent"], edit["island"], edit["origin"]) == (3, 1, "person")
    assert edit["score"] == pytest.approx(2 * session.candidate(3).score)


def test_editing_then_approving(session, editor):
    session.start("--review", "diffs", candidates=3)
    session.reach("waiting")
    editor(HALVE)
    assert session("approve", 3, "--edit") == "replaced #3 with #4\n"
    session.finish()
    assert session.order() == [1, 2, 4]
    assert session.source(4) == with_comment(session.source(3), "kernels", "table: 0.5")


def test_an_edit_that_is_refused_is_not_lost(session, editor, monkeypatch):
    session.start(candidates=2, manner="--headless")
    editor("true")
    assert "nothing was changed" in session.refuses("seed", "--edit", 2)
    monkeypatch.setenv("EDITOR", "no-such-editor")
    assert "cannot be started" in session.refuses("seed", "--edit", 2)
    editor(f"{HALVE}; exit 1")
    assert "exited with status 1" in session.refuses("seed", "--edit", 2)
    editor("sed -i '1i // outside' \"$1\"")
    assert "Your edit is kept" in session.refuses("seed", "--edit", 2)
    editor('sed -i 1d "$1"')
    session("seed", "--edit", 2)
    assert session.source(3) == faster(session)
    editor("true")
    assert "nothing was changed" in session.refuses("seed", "--edit", 2)


def test_without_generation_zero_the_first_to_pass_stays_the_baseline(cuco, repo, emulator):
    """On the slow link the seed is not timed, and each resume opens a new cascade."""
    session, relay = Session(cuco, None), ROOT / "benchmarks/relay"
    session.start("--profile", "shared-gpu-pcie", workload=relay, candidates=1, manner="--headless")
    for directive in ("backend=gin,chunks=8", "backend=gin,chunks=2"):
        session("seed", "--directive", directive)
        session("resume", "--headless")
    _, first, second = session.listed()
    assert first["ms"] != second["ms"]
    assert (first["score"], second["score"]) == (1, pytest.approx(first["ms"] / second["ms"]))
