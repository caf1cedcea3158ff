import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lbpface.search import nearest
from lbpface.search.distances import DISTANCES

PLAIN = {
    "chi-square": lambda a, b: np.sum((a - b) ** 2 / np.where(a + b, a + b, 1)),
    "chi-square-alt": lambda a, b: 2 * PLAIN["chi-square"](a, b),
    "intersection": lambda a, b: a.sum() - np.minimum(a, b).sum(),
    "log-likelihood": lambda a, b: -np.sum(a * np.log(np.maximum(b, 1e-3))),
    "hellinger": lambda a, b: np.sqrt(np.sum((a**0.5 - b**0.5) ** 2) / 2),
    "cosine": lambda a, b: 1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b),
    "euclidean": lambda a, b: np.linalg.norm(a - b),
}


def index_of(name, templates, people, jobs=1):
    space = nearest.Space(DISTANCES[name], lambda rows: rows.astype(np.float32) / 64)
    return nearest.Index(space, templates, people, jobs)


@pytest.mark.parametrize("name", DISTANCES)
@given(st.integers(0, 99), st.integers(1, 9), st.integers(1, 60), st.integers(1, 6))
def test_search_gives_the_brute_force_answer(name, seed, probes, images, top):
    rng = np.random.default_rng(seed)
    rows = rng.multinomial(64, rng.dirichlet(np.full(30, 0.5)), probes + images).astype(np.uint8)
    rows[0] = rows[-1]
    people = rng.integers(0, 12, images)
    index = index_of(name, rows[probes:], people)
    matrix = np.array([[PLAIN[name](a / 64, b / 64) for b in rows[probes:]] for a in rows[:probes]])
    assert np.vstack([block for _, block in index.matrices(rows[:probes])]) == pytest.approx(
        matrix, abs=1e-5
    )
    for found, distances in zip(index.nearest(rows[:probes], top), matrix, strict=True):
        best = {person: distances[people == person].min() for person in set(people)}
        assert [each.distance for each in found] == pytest.approx(
            sorted(best.values())[:top], abs=1e-5
        )
        assert [each.distance for each in found] == pytest.approx(
            [best[each.person] for each in found], abs=1e-5
        )


@pytest.mark.parametrize("name", DISTANCES)
def test_answers_do_not_depend_on_blocks_batches_or_cores(name, monkeypatch):
    rng = np.random.default_rng(0)
    rows, people = (
        rng.multinomial(64, np.full(50, 0.02), 3000).astype(np.uint8),
        rng.integers(0, 300, 2980),
    )
    whole = index_of(name, rows[20:], people).nearest(rows[:20], 3)
    monkeypatch.setattr(nearest, "_BLOCK", 4000)
    index = index_of(name, rows[20:], people, jobs=2)
    assert index.nearest(rows[:20], 3) == whole
    assert [index.nearest(row[None], 3)[0] for row in rows[:20]] == whole


@pytest.mark.parametrize("total", [1, 64, 20_000])
def test_a_large_chi_square_matrix_equals_the_plain_sums(total):
    rng = np.random.default_rng(total)
    rows = rng.multinomial(total, rng.dirichlet(np.full(300, 0.3)), 120).astype(np.uint16)
    plain = [[PLAIN["chi-square-alt"](a / 64, b / 64) for b in rows] for a in rows]
    ((_, matrix),) = index_of("chi-square-alt", rows, np.arange(120)).matrices(rows)
    assert matrix == pytest.approx(np.array(plain), rel=1e-4, abs=0)
