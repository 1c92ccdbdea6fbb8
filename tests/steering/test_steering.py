"""Pins, bans, vetoes, budgets and notes, and their effect on the search."""

import time
from collections import Counter

from engine.store import standings
from tests.conftest import git, until
from tests.support.sessions import ran_only_the_like_of, session_fixture  # noqa: F401
from tests.support.table import FEW, SETTINGS

HOSTILE = "-x [/bold] buf[i] \x1b]0;title\x07 \x1b[2J \udcff"


def later(session, after):
    """Those that ran after the candidate with that id."""
    order = session.order()
    return [session.candidate(number) for number in order[order.index(after) + 1 :]]


def test_a_pin_binds_all_that_has_yet_to_run(session):
    number = session.hold(candidates=14)
    assert {each.directive.backend for each in session.candidates()[number:]} != {"gin"}
    assert session("pin", "backend=lsa").startswith("pinned backend=lsa; withdrew ")
    session("pin", "Backend=GIN")
    session("ban", "issuer=cta,issuer=warp,issuer=warp-span,issuer=tile", "--island", 1)
    assert len(session.finish()) == 14
    ran = later(session, number)
    assert {each.directive.backend for each in ran} == {"gin"}
    assert {each.directive.issuer for each in ran if each.island == 1} == {"thread"}
    assert {each.directive.issuer for each in ran if each.island == 0} != {"thread"}
    assert session.steering()[1:] == [
        "pinned backend=gin",
        "banned issuer=cta, issuer=warp, issuer=warp-span, issuer=tile on island 1",
    ]


def test_lifting_pins_and_bans_opens_the_search_again(session):
    session.prepare(*FEW, candidates=30)
    session("pin", "--like", 5)
    session.finish()
    assert ran_only_the_like_of(session, 5)
    assert session.status()["reason"] == "nothing new is left to try"

    assert "`cuco resume`" in session("unpin", "--all")
    session("pin", "placement=deferred")
    session("ban", "backend=gin", "backend=hybrid", "backend=lsa", "backend=host")
    last = session.order()[-1]
    session.finish()
    assert [each.directive.summary() for each in later(session, last)] == ["copy-engine deferred"]

    last = session.order()[-1]
    session("unban", "backend=host")
    session.finish()
    assert [each.directive.summary() for each in later(session, last)] == ["host deferred"]
    session("unpin", "placement")
    session("budget", "--candidates", 12)
    assert len(session.finish()) == 12


def test_a_rejected_directive_does_not_return_with_other_knobs(session):
    session.start(*FEW, "--review", "directives", candidates=30)
    queue = [session.candidate(number) for number in session.awaiting(8)]
    zero = session.candidate(2).directive
    times = Counter(each.directive for each in queue if each.directive != zero)
    unwanted = min(times, key=times.get)
    session("reject", *(each.id for each in queue if each.directive == unwanted))
    session("review", "none")
    session.finish()
    ran = Counter(each.directive for each in later(session, 1))
    assert unwanted not in ran
    assert list(ran.values()) == [SETTINGS] * 3


def test_rejecting_a_setting_leaves_the_others_of_a_directive_that_has_run(session):
    session.start(*FEW, "--pin", "completion=barrier", "--review", "directives")
    rejected = session.awaiting(SETTINGS - 1)
    session("reject", rejected[0])
    session("pin", "completion=signal")  # this withdraws the others
    session("pin", "completion=barrier")
    session("review", "none")
    session.finish()
    zero = session.candidate(2).directive
    assert [each.directive for each in later(session, 1)] == [zero] * (SETTINGS - 1)


def test_undoing_a_pin_draws_the_proposals_again(session):
    session.start("--review", "directives", candidates=30)
    session.awaiting(8)
    session("pin", "backend=gin", "chunks=6")
    session.awaiting(8)
    session("undo")
    again = [session.candidate(number) for number in session.awaiting(8)]
    assert {each.directive.chunks for each in again} != {6}


def test_undo_takes_back_the_latest_first(session):
    session.prepare()
    fields = ("rules", "review", "budget", "islands")
    commands = [
        ("pin", "backend=gin"),
        ("pin", "chunks=4", "--island", 1),
        ("ban", "issuer=warp"),
        ("review", "diffs"),
        ("unpin", "backend"),
        ("budget", "--candidates", 20, "--budget", 2.5),
        ("seed", "--preset", "lsa-split", "--island", 2),
        ("unban", "issuer=warp"),
    ]
    states = []
    for command in commands:
        states.append([session.status()[name] for name in fields])
        session(*command)
    for before in reversed(states):
        assert [session.status()[name] for name in fields] != before
        session("undo")
        assert [session.status()[name] for name in fields] == before
    assert "nothing to undo" in session.refuses("undo")
    assert session("log").count("(undone)") == len(commands)
    assert len(listed := session.finish()) == 12
    assert {each["origin"] for each in listed[2:]} == {"rules"}
    assert {each["directive"]["backend"] for each in listed[2:]} != {"gin"}


def test_a_vetoed_candidate_never_runs_or_is_cancelled(session, pace):
    assert session.hold(candidates=7) == 3
    hanging, pid = session.hanging(), session.status()["pid"]
    session("veto", 4)
    assert session("veto", 3, "--reason", "it hangs") == "vetoed #3: it hangs\n"
    until(lambda: session.ids("running") == [5] and not any(p.is_running() for p in hanging))
    assert session.status()["pid"] == pid
    session("budget", "--candidates", 40)
    assert len(session.finish()) == 40
    assert session.ids("vetoed") == [3, 4]
    assert str(session.candidate(3).directive) not in pace.ended()
    assert str(session.candidate(4).directive) not in pace.started()

    session("unveto", 4)
    assert len(session.finish()) == 40
    assert session.order()[-1] == 4


def test_a_veto_rules_out_a_line_and_the_best_branch_follows(session):
    session.hold(results=16, candidates=30)
    before, best = session.candidates(), session.status()["best"]
    number = best["id"] if best["parent"] == 2 else best["parent"]
    line = standings.descendants(before, number)
    unstarted = {each.id for each in line if each.stage == "queued"}
    assert unstarted
    session("veto", number)
    assert set(session.ids("vetoed")) == {number, *(each.id for each in line)} - unstarted
    assert set(session.ids("withdrawn")) == unstarted
    assert session.tip("best") == session.status()["best"]["commit"] != best["commit"]
    session("undo")
    assert (session.ids("vetoed"), session.tip("best")) == ([], best["commit"])

    session("veto", number)
    vetoed, proposed = set(session.ids("vetoed")), len(session.candidates())
    assert len(session.finish()) == 30
    assert not vetoed & {each.parent for each in session.candidates()[proposed:]}
    assert session.status()["best"]["id"] not in vetoed
    assert session.tip("best") == session.status()["best"]["commit"]


def test_vetoes_within_a_line(session):
    session.start(candidates=5, manner="--headless")
    best = session.tip("best")
    session("veto", 3)
    assert session("veto", 2) == "vetoed #2 and 2 descendants\n"
    assert session.tip("best") == session.candidate(1).commit
    assert "descends from #2" in session.refuses("unveto", 4)
    assert "descends from #2" in session("unveto", 3)
    session("undo")
    session("unveto", 2)
    assert session.ids("vetoed") == [3]
    session("unveto", 3)
    assert session.tip("best") == best
    git("checkout", "-q", "cuco/s/best")
    assert "was left behind" in session("veto", 2)


def test_the_budget_changes_live(session):
    session.hold(candidates=10)
    session("budget", "--candidates", 5)
    assert session.queue() == [3, 4, 5]
    assert "3 candidates have been tried" in session.refuses("budget", "--candidates", 2)
    assert len(session.finish()) == 5
    session("resume", "--candidates", 7, "--budget", 3, "--detach")
    session.reach("finished")
    assert len(session.order()) == 7
    assert session.status()["budget"] == {"candidates": 7, "usd": 3}
    assert "so 5 is too few" in session("undo", code=2)


def test_a_smaller_budget_keeps_what_was_approved(session):
    session.start("--review", "directives", candidates=6)
    session.reach("waiting")
    session("pause")
    session("approve", 6)
    session("budget", "--candidates", 3)
    assert session.queue() == [6]


def test_notes_are_kept_with_their_time(session):
    session.start(candidates=2, manner="--headless")
    began = time.time()
    session("note", "prefer", "GIN")
    session("note", "a mistake")
    assert session("undo") == "undid the note\n"
    session("resume", "--candidates", 3, "--headless")
    (note,) = session.read(lambda store: store.journal.notes())
    assert (note.text, note.actor) == ("prefer GIN", "person")
    assert began <= note.time <= time.time()


def test_hostile_text_stays_text(session):
    session.prepare()
    said = [
        session("note", "--", HOSTILE),
        session("reject", 4, f"--reason={HOSTILE}"),
        session("veto", 5, f"--reason={HOSTILE}"),
        session("show", 4),
        session("show", 5),
        session("log"),
        session("undo"),
        session.refuses("pin", "--", HOSTILE),
        session.refuses("ban", f"backend={HOSTILE}"),
        session.refuses("unpin", "--", HOSTILE),
        session.refuses("seed", "--", HOSTILE),
        session.refuses("seed", f"--preset={HOSTILE}"),
    ]
    assert all(r"-x [/bold] buf[i] \x1b]0;title\x07" in each for each in said[1:])
    assert not set("".join(said)) & set("\x1b\x07\udcff")
    assert session.log("note") == [HOSTILE.replace("\udcff", "?")]


def test_refusals(session):
    session.prepare(results=2)
    session("pin", "backend=gin", "--island", 1)
    session("veto", 3)
    withdrawn = session.ids("withdrawn")[0]
    for command, words in [
        (("pin",), "Give DIM=VALUE"),
        (("pin", "backend=gni"), "Did you mean 'gin'"),
        (("pin", "backend=gin", "backend=lsa"), "contradict"),
        (("pin", "backend=lsa"), "on island 1"),
        (("pin", "ordering=relaxed"), "see the flag before the data"),
        (("pin", "backend=gin", "--island", 2), "no island 2"),
        (("pin", "--like", 99), "no candidate 99"),
        (("ban", "backend=gin"), "no directive would be left"),
        (("ban", "chunks=1"), "from 2 to 64"),
        (("unpin", "backend"), "In force: pin backend=gin on island 1"),
        (("unpin", "--all"), "no pin on the whole session"),
        (("unban", "backend=gin"), "no ban of backend=gin"),
        (("veto", 1), "is the baseline"),
        (("veto", 3), "vetoed already"),
        (("veto", withdrawn), "was withdrawn"),
        (("unveto", 2), "is not vetoed"),
        (("budget",), "Give --candidates"),
        (("budget", "--budget", "nan"), "not above 0"),
        (("note", " "), "is empty"),
        (("note", "x" * 10_001), "10001 characters"),
    ]:
        assert words in session.refuses(*command), command
