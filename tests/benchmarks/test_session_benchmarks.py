"""The benchmarks that read sessions."""

from click.testing import CliRunner

from benchmarks import answers, survivors
from tests.support.scripted_model import configure, model_fixture  # noqa: F401
from tests.support.sessions import session_fixture  # noqa: F401


def said(benchmark, name):
    result = CliRunner().invoke(benchmark.main, [name], catch_exceptions=False)
    return result.exit_code, result.output


def test_a_models_attempts_are_counted(session, model):
    configure(summary_interval=0)
    session.start(*model.flags, candidates=3, manner="--headless")
    code, text = said(answers, "s")
    assert code == 0
    assert "#3 verified" in text
    assert "1 attempts: 100% verified at once" in text
    assert "2 calls for 1 candidates" in text


def test_a_session_that_does_not_suit_is_refused_in_words(session):
    session.start(candidates=2, manner="--headless")
    for benchmark, name, words in (
        (answers, "s", "no model's code"),
        (answers, "other", "there is no session 'other'"),
        (survivors, "s", "did not run on a shared-gpu profile"),
    ):
        code, text = said(benchmark, name)
        assert (code, words in text) == (1, True), text
