"""Approving, rejecting and promoting, and their effect on the search."""

from tests.conftest import until
from tests.support.sessions import session_fixture, with_comment  # noqa: F401


def test_directives_are_approved_before_code_is_written(session, pace):
    session.start("--review", "directives", candidates=5)
    session.reach("waiting")
    assert session.order() == [1, 2]
    assert session.status()["awaiting"] == [3, 4, 5]
    assert session.status()["reason"] == "3 to approve or reject: 3 4 5"
    assert "no code" in session("show", 3, "--source", code=2)

    assert session("reject", 3, "--reason", "too slow") == "rejected #3: too slow\n"
    until(lambda: session.ids("awaiting") == [4, 5, 6])
    assert session("approve", 5) == "approved #5\n"
    until(lambda: session.order() == [1, 2, 5])
    assert session("approve", "--all") == "approved #4, #6\n"
    assert [each["id"] for each in session.finish()] == [1, 2, 4, 5, 6]
    assert str(session.candidate(3).directive) not in pace.started()
    assert session.json("show", 3)["reason"] == "too slow"
    assert session.steering() == ["rejected #3: too slow", "approved #5", "approved #4, #6"]


def test_a_diff_is_approved_before_it_runs_and_a_rejected_one_is_charged(session):
    session.start("--review", "diffs", candidates=4)
    session.reach("waiting")
    assert session("diff", 3).startswith("--- a/workloads/moe/seed.cu")
    session("reject", 3)
    session("approve", 4)
    assert [each["status"] for each in session.finish()][2] == "rejected"
    assert session.order() == [1, 2, 4]
    assert session.status()["reason"] == "all 4 candidates were tried"


def test_the_mode_changes_live(session, pace):
    session.hold(candidates=6)
    directives = [each.directive for each in session.candidates()]
    session("review", "directives")
    assert session.ids("awaiting") == [4, 5, 6]
    assert not any(each.has_code for each in session.candidates()[3:])
    session("approve", 4)
    session("review", "diffs")
    assert session.ids("awaiting") == [4, 5, 6]  # no one has seen #4's diff
    until(lambda: all(each.has_code for each in session.candidates()))
    session("undo")
    assert (session.ids("queued"), session.status()["review"]) == ([4], "directives")
    pace.release()
    session.reach("waiting")
    assert session.order() == [1, 2, 3, 4]
    session("review", "none")
    session.finish()
    assert [each.directive for each in session.candidates()] == directives


def test_an_undone_approval_awaits_again(session, pace):
    session.start("--review", "directives", candidates=6)
    session.reach("waiting")
    pace.allow(0)
    session("approve", 3)
    session.held(1)
    session("approve", 4)
    until(lambda: session.candidate(4).has_code)
    assert session("undo") == "undid 'approved #4'\n"
    assert session.ids("awaiting") == [4, 5, 6]
    assert "#3 is running by now" in session("undo", code=2)
    assert "nothing to undo" in session.refuses("undo")

    session("approve", 4, 5)
    assert session.step() == 4
    assert session("undo") == "undid 'approved #4, #5'; #4 is running by now\n"
    pace.release()
    session.reach("waiting")
    assert (session.order(), session.ids("awaiting")) == ([1, 2, 3, 4], [5, 6])


def test_promoting_and_dropping(session, pace):
    session.hold(candidates=7)
    session("promote", 7, 6)
    session("promote", 5)
    assert session.queue() == [3, 5, 7, 6, 4]
    session("undo")
    assert session("reject", 4) == "dropped #4\n"
    until(lambda: 8 in session.queue())
    session("reject", 5)
    until(lambda: 9 in session.queue())
    session("undo")
    session("pause")
    assert len(session.finish()) == 7
    assert session.order() == [1, 2, 7, 6, 3, 5, 8]
    assert str(session.candidate(4).directive) not in pace.started()


def test_another_directive_or_file_takes_a_proposal_s_place(session, pace, tmp_path):
    session.start("--review", "diffs", "--pin", "backend=gin", candidates=5)
    session.reach("waiting")
    session("pause")
    assert "break the pin" in session.refuses("approve", 3, "--directive", "backend=host")
    assert "same code as #3" in session.refuses("approve", 3, "--directive", "backend=gin")
    assert "replaced #3 with #6" in session("approve", 3, "--directive", "chunks=5")
    (file := tmp_path / "mine.cu").write_text(with_comment(session.source(4), "kernels", "mine"))
    session("approve", 4, "--file", file)
    session("approve", 5, "--directive", "chunks=7")
    session("undo")
    assert session.ids("awaiting") == [5]
    session("approve", 5)
    assert len(session.finish()) == 5
    assert session.order() == [1, 2, 7, 6, 5]
    assert session.candidate(6).directive.chunks == 5
    assert session.source(7) == file.read_text()


def test_undo_does_not_revive_what_was_replaced(session):
    session.hold(candidates=6)
    session("promote", 4)
    session("approve", 4, "--directive", "backend=gin,chunks=5")
    assert session.step() == 7
    assert "#7 is running by now" in session("undo", code=2)
    assert "#4 is dropped by now" in session("undo", code=2)
    assert 4 not in [each["id"] for each in session.finish()]


def test_an_unchecked_candidate_counts_once_it_is_approved(session, tmp_path):
    session.start("--review", "directives", "--islands", 1, candidates=5)
    session.reach("waiting")
    source = with_comment(session.source(2), "kernels", "table: 0.1 // table: unchecked")
    (tmp_path / "ptx.cu").write_text(source)
    session("seed", tmp_path / "ptx.cu")
    until(lambda: session.ids("unchecked") == [6])
    assert (session.status()["best"]["id"], session.candidate(6).commit) == (2, None)
    assert "`cuco approve 6`" in session("seed", 6, "--island", 1, code=2)

    session("approve", 6)
    assert session.tip("best") == session.candidate(6).commit
    session("undo")
    assert session.tip("best") == session.candidate(2).commit

    session("approve", 6)
    session("budget", "--candidates", 11)
    session.awaiting(8)
    assert 6 in [each.parent for each in session.candidates()]


def test_the_children_of_an_undone_approval_are_withdrawn(session, tmp_path):
    session.hold("--islands", 1, candidates=20)
    source = with_comment(session.source(2), "kernels", "table: 0.1 // table: unchecked")
    (tmp_path / "ptx.cu").write_text(source)
    session("seed", tmp_path / "ptx.cu")
    session.step(2)
    session("approve", 11)
    session.step(4)
    children = {each.id for each in session.candidates() if each.parent == 11}
    assert children & set(session.ids("queued"))
    session("undo")
    session.finish()
    assert not children & set(session.order())


def test_refusals(session):
    session.prepare(results=2, candidates=6)
    for command, words in [
        (("approve", 4), "needs no approval"),
        (("approve", "--all"), "nothing awaits approval"),
        (("approve",), "Give IDs"),
        (("approve", 4, 5, "--edit"), "Give IDs"),
        (("approve", 3, "--edit"), "no longer in the queue"),
        (("approve", 4, "--directive", "backend=host,issuer=warp"), "does not apply"),
        (("approve", 4, "--file", "missing.cu"), "No such file"),
        (("approve", 4, "--file", "x" * 5000), "too long"),
        (("approve", 4, "--file", "."), "not a source file"),
        (("reject", 4, 99), "no candidate 99"),
        (("reject", 4, 3), "`cuco veto 3`"),
        (("reject", 2), "is a baseline"),
        (("promote", 4, 3), "no longer in the queue"),
        (("promote", 10**30), "no candidate"),
        (("review", "all"), "is not one of"),
    ]:
        assert words in session.refuses(*command), command
