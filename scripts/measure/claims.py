"""The papers' claims, each with a rule for whether it holds and the figures that decide."""

import csv
import tempfile
from pathlib import Path

import numpy as np
from facesets import DATA

import lbpface
from measure.accuracy import COLUMNS

ORDERS = {"riu": ["grid", "R", "resolution", "P"], "ulbp": ["resolution", "grid", "R", "P"]}
CLOSE = 0.02


def _manifests(column, folder):
    paths = [Path(folder, "gallery.csv"), Path(folder, "probes.csv")]
    for path, items in zip(paths, COLUMNS[column].split(), strict=True):
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([("path", "label"), *(item[:2] for item in items)])
    return {"source": paths[0], "probes": paths[1], "cropped": True}


def study(design, column):
    """Each factor's F, and the mean rank-1 of each grid at the lowest resolution."""
    with tempfile.TemporaryDirectory() as folder:
        done = lbpface.sweep(**_manifests(column, folder), output=folder, design=design)
    effects = {row["term"]: row["F"] for row in done.anova if row["term"] in ORDERS[design]}
    return effects, done.means("grid", {"resolution": "35x40"})


def noisy(sigma):
    with tempfile.TemporaryDirectory() as folder:
        given = _manifests("ORL crops", folder)
        done = lbpface.evaluate(**given, config=["eldp", "ldp", "lbp"], noise=sigma)
    return {result.name: result.rank1 for result in done.results}


def ahonen_orl():
    given = {"config": "ahonen-orl", "cropped": True, "per_person": 5, "trials": 100}
    result = lbpface.evaluate(DATA / "orl", **given).results[0]
    return result.rank1, result.spread


def _listed(rates):
    return ", ".join(f"{name} {100 * rate:.1f}" for name, rate in rates.items())


def fang(kept, mean, costs):
    for design, order in ORDERS.items():
        for column in ("ORL crops", "Yale B"):
            effects, _ = kept(study, design, column)
            found = sorted(effects, key=effects.get, reverse=True)
            figures = "F: " + ", ".join(f"{name} {effects[name]:.0f}" for name in found)
            yield f"`{design}`: {' > '.join(order)} ({column})", found == order, figures
    grids = kept(study, "riu", "ORL crops")[1]
    yield (
        "Cells can become too small",
        grids["21x24"] < max(grids.values()) - CLOSE,
        f"`riu` on ORL at 35x40, by grid: {_listed(grids)}",
    )
    means = mean("ulbp", "lbp")
    yield "`ulbp` is close to `lbp`", np.ptp([*means.values()]) < CLOSE, f"Mean: {_listed(means)}"
    means = mean("riu", "ulbp")
    yield "`riu` is well below", means["riu"] < means["ulbp"] - CLOSE, f"Mean: {_listed(means)}"
    means, share = mean("mdriu", "ulbp"), costs["mdriu"][0] / costs["ulbp"][0]
    yield (
        "`mdriu` is close to `ulbp`, at a fraction of its size",
        means["mdriu"] > means["ulbp"] - CLOSE and share < 0.5,
        f"Mean: {_listed(means)}; {share:.0%} of the size",
    )


def others(kept, mean, costs, scores):
    rank1, spread = kept(ahonen_orl)
    figures = f"{rank1:.3f}, s.d. {spread:.3f}"
    yield "Ahonen: 0.98 on ORL, five images a person", abs(rank1 - 0.98) <= 0.01, figures
    for claim, names in {
        "Ahonen: weights help": ("ahonen", "ahonen, unweighted"),
        "Cao: staggering helps (shown on bicycles)": ("staggered-mlbp", "mlbp"),
        "Vu: the retina filter helps": ("poem, retina", "poem"),
    }.items():
        means = mean(*names)
        yield claim, means[names[0]] > means[names[1]], f"Mean: {_listed(means)}"
    ratio = costs["lgbp"][1] / costs["poem"][1]
    yield "Vu: POEM is 30 times faster than Gabor", ratio >= 30, f"{ratio:.0f} times `lgbp`'s speed"
    for name, figure in (("wpca-poem", 0.81), ("wpca-poem, mirrored", 0.83)):
        found = scores["LFW"][name]
        claim = f"Vu: {name} has about {figure:.0%} on LFW (unverified)"
        yield claim, found > figure - CLOSE, f"{100 * found:.1f}"
    for setting, rates in {
        "uneven light (Yale B)": {name: scores["Yale B"][name] for name in ("eldp", "ldp", "lbp")},
        "noise of 5 grey levels (ORL crops)": kept(noisy, 5),
    }.items():
        held = rates["eldp"] > max(rates["ldp"], rates["lbp"])
        yield f"Zhong: ELDP beats LBP and LDP under {setting}", held, _listed(rates)


def verdicts(kept, scores, costs):
    def mean(*names):
        return {name: np.mean([column[name] for column in scores.values()]) for name in names}

    for claim, held, figures in fang(kept, mean, costs):
        yield f"Fang: {claim}", "held" if held else "**not held**", figures
    for claim, held, figures in others(kept, mean, costs, scores):
        yield claim, "held" if held else "**not held**", figures
