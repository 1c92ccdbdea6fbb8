"""The keys that write a report and export a candidate."""

from pathlib import Path

from tests.conftest import ROOT
from tests.support.lineages import planted, relay, write_relay


async def test_keys_report_and_export_the_selected(repo, attached, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    with planted(write_relay(relay(2))) as line:
        line.add(relay(1))
    async with attached() as person:
        await person.select(2)
        await person.press("H")
        await person.sees("s.html")
        await person.press("X")
        await person.sees("Wrote #2 to s-2")
        await person.press("X")
        await person.sees("s-2 already exists", "`cuco export 2 --session")
    assert "2.00x" in Path("s.html").read_text()
    assert Path("s-2/candidate.cu").read_text() == relay(1)
