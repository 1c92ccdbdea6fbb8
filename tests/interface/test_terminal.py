"""The real command on a real pseudo-terminal."""

import re
import shlex
import termios
from contextlib import ExitStack, closing

import pytest

from tests.conftest import git, open_store, until
from tests.support.sessions import with_comment
from tests.support.stored_calls import SUMMARY, fill
from tests.support.table_engine import COMMAND
from tests.support.terminal import CUCO, ESCAPE, Terminal

HOSTILE = "[/bold] buf[i] [@click=app.quit]x \x1b]0;owned\x07 \x1b[5;31;5m \x9b2J \u202e \udcff"
AS_SHOWN = r"[/bold] buf[i] [@click=app.quit]x \x1b]0;owned\x07"


@pytest.fixture
def terminal():
    with ExitStack() as stack:
        yield lambda *command, **options: stack.enter_context(closing(Terminal(command, **options)))


def visit(screen, keys, *texts):
    screen.type(keys)
    for each in texts:
        screen.expect(each)


def back(screen, text="Directives"):
    visit(screen, ESCAPE, text)


@pytest.mark.parametrize("key", ["q", "\x03"])
def test_run_attaches_and_detaching_leaves_the_engine(session, pace, terminal, key):
    pace.allow(1)
    screen = terminal(*COMMAND, "cuco", "run", "moe", "--session", "s", "--candidates", "6")
    screen.expect("evaluating #3")
    visit(screen, key, "s goes on in the background", "cuco attach --session s")
    assert screen.wait() == 0
    assert session.progress().state == "running"
    assert len(session.finish()) == 6


def test_a_dropped_connection_ends_the_interface_but_not_the_engine(session, terminal):
    session.hold()
    first, second = terminal(CUCO), terminal(CUCO, "attach")
    first.expect("evaluating #3")
    second.expect("evaluating #3")
    first.hang_up()
    first.process.wait(60)
    session.step()
    second.expect("evaluating #4")


def test_the_demo_opens_it(pace, terminal, tmp_path):
    screen = terminal(*COMMAND, "cuco", "demo", "--candidates", "4", TMPDIR=str(tmp_path))
    screen.expect("4 of 4 tried")
    visit(screen, "q", "To return: cd")
    assert screen.wait() == 0
    assert b"To explore" not in screen.output  # once is enough
    [folder] = tmp_path.glob("cuco-demo-*")
    assert "workloads/moe/seed.cu" in git(
        "diff", "--name-only", "main", "cuco/moe-1/best", cwd=folder
    )


def test_no_color(session, terminal):
    session.start(manner="--headless")
    screen = terminal(CUCO, size=(80, 24), NO_COLOR="1")
    screen.expect("Diff of #")
    for key, text in (("c", "the best so far"), ("p", "Pin (=)"), ("?", "Steer"), ("b", "so far")):
        visit(screen, key, text)
        back(screen)
    codes = {
        code for each in re.findall(rb"\x1b\[([\d;]*)m", screen.output) for code in each.split(b";")
    }
    assert {int(each or 0) for each in codes} <= {0, 1, 2, 3, 4, 7, 9, 39, 49}


def test_outside_text_never_reaches_the_terminal_raw(session, terminal, tmp_path):
    session.start(candidates=3, manner="--headless")
    source = with_comment(session.source(2), "kernels", f"{HOSTILE} {'x' * 200_000} // table: 0.1")
    (path := tmp_path / "[red]\x1b[5m.cu").write_text(source, errors="surrogateescape")
    session("seed", path)
    session("seed", "--preset", "host-overlap")  # the table fails it, with such text
    number, failed = (each["id"] for each in session.finish()[-2:])
    session("veto", failed, "--reason", HOSTILE)
    session("note", HOSTILE + "\n" + "y" * 9000)
    with open_store() as store:
        store.change(number, rationale=HOSTILE + "z" * 100_000)

    screen = terminal(CUCO)
    screen.expect(f"// {AS_SHOWN}")
    for key in ("\r", "L"):
        visit(screen, key, AS_SHOWN)
        back(screen)
    visit(screen, f"/{failed}\r", f"of #{failed}")
    visit(screen, "\r", r"buf[i] = x[/tid] \x1b[31m", r"[bold]log \x1b]0;title\x07")
    back(screen)
    visit(screen, "v", "lifted")
    visit(screen, "s", "which island")
    visit(screen, "0", "a file")
    visit(screen, "f", "File")
    visit(screen, "\x1b[200~[/x] \u202e\x07.cu\x1b[201~\r", "✗", r"[/x] \u202e\x07.cu")
    visit(screen, "\x03", "is finished")
    assert screen.wait() == 0
    for raw in ("\x1b]0;", "\x1b[5", "\x9b", "\u202e", "owned\x07", "\x07.cu"):
        assert not re.search(re.escape(raw.encode()) + rb"(?!\d*;\d+H)", screen.output), raw


def test_keys_that_arrive_in_one_burst(session, terminal):
    session.start(candidates=6, manner="--headless")
    screen = terminal(CUCO)
    screen.expect("Diff of #")
    visit(screen, f"/3\rvA Slow Put\r{ESCAPE}nuse a barrier\rsnp5b9\r", "set the budget to 9")
    vetoed, noted, seeded, _ = session.steering()
    assert vetoed.startswith("vetoed #3") and vetoed.endswith(": A Slow Put")
    assert noted == "use a barrier"
    assert seeded.startswith("seeded island 2 with #7, from the preset gin-split")


def test_approvals_in_one_burst(session, terminal):
    session.start("--review", "directives")
    first, second, third, *_ = session.awaiting(8)
    screen = terminal(CUCO)
    screen.expect(f"Directive of #{first}")
    visit(screen, "aaa", "5 of 12 tried")
    assert session.order()[2:] == [first, second, third]


def test_a_paste_is_never_keys_and_a_long_line_stays_in_sight(session, terminal):
    session.start(candidates=3, manner="--headless")
    screen = terminal(CUCO)
    screen.expect("Diff of #")
    words = "so on " * 20
    visit(screen, f"n\x1b[200~one\rtwo \x1b[31m\x1b[b\rSvu {words}end\x1b[201~", "so on end")
    visit(screen, "\r", "kept the note")
    assert session.steering() == [rf"one two \x1b[b Svu {words}end"]


@pytest.fixture
def editor(tmp_path):
    """It needs the terminal to itself: it asks for a factor, and writes that into the file."""
    script = 'echo "Factor?"; read factor; sed -i "/START kernels/a // table: $factor" "$1"'
    (path := tmp_path / "my editor").write_text(script)
    return shlex.join(["sh", str(path)])


def test_an_edit_seeds_an_island(session, terminal, editor):
    session.hold()
    screen = terminal(CUCO, EDITOR=editor)
    screen.expect("Diff of #2")
    visit(screen, "e", "Factor?")
    visit(screen, "0.25\n", "seeded island 0", "an edit of #2")
    visit(screen, "s", "which island")
    visit(screen, "n", "edited")
    visit(screen, "e", "Factor?")
    visit(screen, "0.2\n", "seeded island 2")
    yours = [each for each in session.finish() if each["origin"] == "person"]
    assert [(each["parent"], each["island"]) for each in yours] == [(2, 0), (2, 2)]
    assert [each["ms"] for each in yours] == pytest.approx([2.4 * 0.25, 2.4 * 0.2])


def test_editing_the_summary_and_undoing_that(session, terminal):
    session.start(candidates=3, manner="--headless")
    session.read(fill)
    screen = terminal(CUCO, EDITOR="sed -i s/six/sixteen/")
    screen.expect("Diff of #")
    visit(screen, "N", "in session earlier")
    visit(screen, "e", "by you in session s", "sixteen chunks")
    visit(screen, "u", "in session earlier")
    assert session.json("summary")["text"] == SUMMARY


def test_editing_a_diff_then_approving(session, terminal, editor):
    session.start("--review", "diffs")
    number = session.awaiting(8)[0]
    screen = terminal(CUCO, EDITOR=editor)
    screen.expect(f"Diff of #{number}")
    visit(screen, "e", "Factor?")
    visit(screen, "0.25\n", f"replaced #{number}")
    until(lambda: len(session.order()) == 3)
    assert "// table: 0.25" in session.source(session.order()[-1])


def test_an_edit_of_one_that_starts_meanwhile_is_seeded(session, terminal, editor):
    number = session.hold() + 1
    screen = terminal(CUCO, EDITOR=editor)
    screen.expect("Diff of #")
    visit(screen, f"/{number}\re", "Factor?")
    assert session.step() == number
    visit(screen, "0.25\n", f"#{number} is running by now, so seeded")
    session.finish()
    assert "// table: 0.25" in session.source(session.order()[number])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("no-such-editor", "cannot be started"),
        ("false", "status 1"),
        ("true", "Nothing was changed"),
    ],
)
def test_an_editor_that_fails_leaves_the_terminal_working(session, terminal, setting, message):
    session.start(candidates=3, manner="--headless")
    screen = terminal(CUCO, EDITOR=setting)
    screen.expect("Diff of #")
    visit(screen, "e", message)
    visit(screen, "?", "Steer")
    visit(screen, "q", "is finished")
    assert screen.wait() == 0
    assert screen.modes() & termios.ECHO
