"""The figures behind the virtual clock's profiles. docs/reference/clock.md has the method.

\b
python -m benchmarks.profile measure > FILE.json     on one GPU
python -m benchmarks.profile fit [FILE.json] --into FOLDER
"""

import json
from math import expm1
from pathlib import Path
from statistics import median

import click

from benchmarks.micro.fit import STAGES, errors
from benchmarks.micro.measure import Micro, measure_link
from benchmarks.micro.points import SUITES
from benchmarks.micro.profiles import profile_texts
from benchmarks.results import FILE, FOLDER, LINKS, print_measured, read_results
from engine.clock.profile import Profile, load_profile


def check_complete(micro: Micro) -> None:
    """With too few points a fit would hand back its first guesses as if they were measured."""
    for link in LINKS:
        for stage in STAGES[link]:
            names = dict(SUITES[link][stage.suite][1]()).keys()
            found = names & micro.times(link).get(stage.suite, {}).keys()
            if len(found) < 0.75 * len(names):
                raise click.ClickException(
                    f"only {len(found)} of the {len(names)} points of {link} {stage.suite} were "
                    "measured\nSee the file's `failures`, and measure again."
                )


def misfit(micro: Micro, link: str, profile: Profile) -> dict[str, dict[str, float]]:
    report = {}
    for suite in SUITES[link]:
        if found := errors(link, suite, micro, profile):
            sizes = [expm1(abs(each)) for each in found]
            report[suite] = {
                "points": len(sizes),
                "median_error": round(median(sizes), 3),
                "worst_error": round(max(sizes), 3),
            }
    return report


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("links", nargs=-1, type=click.Choice(LINKS))
def measure(links: tuple[str, ...]) -> None:
    """Prints each micro-benchmark's median time on each rank, in microseconds."""
    print_measured(measure_link, links)


@main.command()
@click.argument("file", type=FILE, default=FOLDER / "micro.json")
@click.option("--into", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--sms", type=click.IntRange(1, 1024), default=132, help="How many the card has.")
def fit(file: Path, into: Path, sms: int) -> None:
    """Writes four profiles, and prints how far they miss the micro-benchmarks."""
    micro = read_results(file, Micro, "profile")
    check_complete(micro)
    try:
        into.mkdir(parents=True, exist_ok=True)
        for name, text in profile_texts(micro, sms).items():
            (into / f"{name}.toml").write_text(text)
    except OSError as error:
        raise click.ClickException(f"{error}\nGive --into a folder that you can write.") from None
    profiles = {link: load_profile(str(into / f"shared-gpu-{link}.toml")) for link in LINKS}
    print(json.dumps({link: misfit(micro, link, profiles[link]) for link in LINKS}, indent=1))


if __name__ == "__main__":
    main()
