"""The commands for measuring and tuning: evaluate, sweep, train, correspond and presets."""

from typing import Any

import click

import lbpface
from lbpface.cli import options
from lbpface.cli.console import Console, reporting
from lbpface.cli.options import PATH, example
from lbpface.text import cell_text, counted


@click.command(
    epilog=example(
        "evaluate faces/ -c ulbp -c lighting --per-person 2 --report report.html",
        "evaluate enrolled/ --probes new/ --require 'rank1>=0.95'",
    )
)
@click.argument("source", type=PATH)
@options.protocol
@click.option("--refit", is_flag=True, help="With --pairs: learn again without each fold's people.")
@click.option(
    "--noise",
    metavar="SIGMA",
    default=0.0,
    help="Add Gaussian noise to the probes, in grey levels.",
)
@click.option(
    "--require", metavar="TEST", multiple=True, help="Exit 4 unless, say, 'eer<=0.02' holds."
)
@click.option(
    "--report", metavar="FILE.html", type=PATH, help="Write curves and mistakes as one page."
)
@click.option(
    "--scores", metavar="FILE.csv", type=PATH, help="Write the scores; higher is more alike."
)
@options.settings(several=True)
@options.labels
@options.jobs
@options.scheduler
@reporting
def evaluate(console: Console, **given: Any) -> int:
    """Measure identification, verification and open-set error on labelled images.

    Rates run from 0 to 1, with 95% intervals from low to high. A dash marks a rate that the
    sample is too small to support. Failed images count as errors.
    """
    from lbpface.report.tables import figures

    evaluation = lbpface.evaluate(**given, progress=console.progress)
    results = evaluation.results
    code = console.finish(list(dict.fromkeys(each for r in results for each in r.failures)))
    console.say(f"Protocol: {evaluation.protocol}.")
    console.result(evaluation.as_dict(), figures(evaluation))
    for first, second, beats, ties in evaluation.comparisons if console.format == "table" else ():
        print(cell_text(f"P({first} beats {second}) = {beats:.3f}, with {ties:.3f} tied"))
    if duplicates := results[0].duplicates:
        pairs, first = counted(len(duplicates), "pair"), " = ".join(duplicates[0])
        console.say(f"Note: {pairs} of identical images fell on both sides, such as {first}.")
    for result in results:
        for note in result.notes:
            console.say(f"Note on {result.name}: {note}.")
    for line in evaluation.unmet:
        console.warn(line)
    return 4 if evaluation.unmet else code


@click.command(
    epilog=example(
        "sweep faces/ --cropped --vary R=1,2,3 --vary grid=4x4,8x8 -o study/",
        "sweep faces/ --cropped --design riu -o study/",
    )
)
@click.argument("source", type=PATH)
@click.option(
    "-o", "--output", metavar="DIR", type=PATH, required=True, help="Where to write the study."
)
@click.option(
    "--vary",
    metavar="KEY=A,B,C",
    multiple=True,
    callback=options.assignments,
    help="A config key and its levels. May be repeated.",
)
@click.option("--design", metavar="riu|ulbp", help="The 108 or 81 runs of Fang et al. (2011).")
@click.option(
    "--response",
    "responses",
    metavar="NAME",
    multiple=True,
    help="rank1, eer or auc; the first picks the best run. [default: rank1 and eer]",
)
@options.protocol
@options.settings()
@options.labels
@options.jobs
@options.scheduler
@reporting
def sweep(console: Console, vary: dict[str, str], **given: Any) -> int:
    """Evaluate every combination of some settings, and analyse their effects.

    The other settings come from -c, by default ulbp. Run it again to resume.
    """
    levels = {key: [v.strip() for v in text.split(",") if v.strip()] for key, text in vary.items()}
    study = lbpface.sweep(**given, vary=levels, progress=console.progress)
    code = console.finish(study.failures)
    tables = "runs", "anova", "manova", "levels", "pairwise"
    console.result({name: getattr(study, name) for name in tables}, study.anova)
    impossible = len(study.runs) - len(study.possible)
    console.say(
        f"{len(study.runs)} runs, {impossible} impossible. See {given['output']}/report.html."
    )
    return code


@click.command(epilog=example("train faces/ -o ours.npz", "enroll staff.db photos/ -c ours.npz"))
@click.argument("sources", metavar="SOURCE...", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", metavar="MODEL", type=PATH, required=True, help="Where to save.")
@options.settings()
@options.labels
@options.jobs
@options.scheduler
@reporting
def train(console: Console, **given: Any) -> int:
    """Fit a config's projection, dominant codes or cell weights on labelled faces.

    Give the model to -c. Do not evaluate it on the people that it was trained on.
    """
    result = lbpface.train(**given, progress=console.progress)
    code = console.finish(result.failures)
    if console.format != "table":
        counts = {"images": result.images, "people": result.people, "failed": len(result.failures)}
        console.result(counts | {"prior": result.prior})
    console.say(
        f"Trained on {result.images:,} images of {result.people:,} people. Give the model to -c."
    )
    return code


@click.command(epilog=example("correspond left.jpg right.jpg -o matches.png"))
@click.argument("first", metavar="A", type=PATH)
@click.argument("second", metavar="B", type=PATH)
@click.option(
    "-o", "--output", metavar="FILE.png", type=PATH, help="Save a picture of the matches."
)
@click.option(
    "--ratio", default=0.9, help="How much nearer than the next a match must be. [default: 0.9]"
)
@options.jobs
@reporting
def correspond(console: Console, jobs: int | None, **given: Any) -> None:
    """Match the points of two pictures with rotation-robust POEM, and fit a homography."""
    result = lbpface.correspond(**given)
    if console.format != "table":
        console.result(result.as_dict(), [match._asdict() for match in result.matches])
        return
    print(f"{counted(len(result.matches), 'match', 'matches')}, {result.inliers:,} of them inliers")
    print("Homography from A to B:" if result.homography else "No homography was found.")
    for row in result.homography or ():
        print("".join(f"{value:14.6g}" for value in row))


@click.command(epilog=example("presets", "presets ulbp --set R=3 > mine.yaml"))
@click.argument("name", required=False, shell_complete=options.complete_config)
@options.overrides
@options.cropped
@reporting
def presets(console: Console, name: str | None, **given: Any) -> None:
    """List the presets with their sizes, or print one config with every key filled in."""
    if name is None:
        console.rows(preset._asdict() for preset in lbpface.presets())
    elif console.format in ("json", "jsonl"):
        console.result(lbpface.load_config(name, **given).as_dict())
    else:
        print(lbpface.as_yaml(lbpface.load_config(name, **given)), end="")
