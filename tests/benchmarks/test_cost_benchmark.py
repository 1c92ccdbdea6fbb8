"""The benchmark of the engine's own cost. Its figures are not tested."""

from click.testing import CliRunner

from benchmarks.cost import own
from benchmarks.cost.__main__ import main
from benchmarks.cost.meter import Run, Sample
from benchmarks.cost.tables import Search, searches_table


def run_of(ms_at):
    """Of 2,000 candidates, with a processor that is half idle."""
    samples, seconds = [], 0
    for number in range(2001):
        samples.append(Sample(number, seconds, seconds / 2))
        seconds += ms_at(number) / 1000
    return Run(samples, 90_000_000)


def test_it_runs_both_proposers_and_the_commands(monkeypatch):
    monkeypatch.setattr(own, "_REPEATS", 1)
    result = CliRunner().invoke(main, ["--rules", "4", "--model", "3"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert "| Candidates | 4 | 3 |" in result.stdout
    assert "| `cuco status` |" in result.stdout


def test_a_cost_that_grows_shows_in_the_table():
    flat, rising = run_of(lambda _: 10), run_of(lambda number: 20 if number < 500 else 60)
    searches = [Search("Ours", 2000, flat, 0), Search("Theirs", 2000, rising, 0)]
    rows = searches_table(searches, has_peer=True).split("\n")
    assert "| ms each, at 100 | 10.0 (5.0) | 20.0 (10.0) |" in rows
    assert "| At the end / at 100 | 1.00 (1.00) | 3.00 (3.00) |" in rows
    assert "| Theirs / ours, at 1,000 | 6.0 (6.0) |  |" in rows
    assert not any("10,000" in row for row in rows)
