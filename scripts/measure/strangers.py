"""How many strangers, and how many of the enrolled, the calibrated threshold names."""

import re

import numpy as np
from facesets import templates_of

import lbpface
from lbpface.pipeline import calibration
from lbpface.pipeline.priors import with_prior


def rates(faces, draws):
    """For three people and for half, with the usual photo and with any: the two mean rates."""
    config, items = with_prior(lbpface.load_config(cropped=faces.cropped)), faces.items()
    head, templates, usable, who = templates_of(config, items)
    usual = np.array([bool(re.search(faces.enrolled, item.path)) for item in items])
    rng, count = np.random.default_rng(0), who.max() + 1

    def draw(size, allowed):
        chosen = rng.choice(count, size, replace=False)
        rows = np.array([rng.choice(np.flatnonzero(allowed & (who == each))) for each in chosen])
        index = head.index(templates[rows], who[rows], 1)
        strangers = calibration.among_others(index, np.arange(size), size)
        distances = np.vstack([block for _, block in index.matrices(templates)])
        threshold = calibration.threshold_of(strangers, size, config, False)
        named, known = usable & (distances.min(axis=1) <= threshold), np.isin(who, chosen)
        right = named & (chosen[distances.argmin(axis=1)] == who)
        return named[~known].mean(), right[np.setdiff1d(np.flatnonzero(known), rows)].mean()

    return {
        (size, photo): np.mean([draw(size, allowed) for _ in range(draws)], axis=0).tolist()
        for size in (3, int(count) // 2)
        for photo, allowed in (("usual", usual), ("any", usable))
    }
