import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pytest
from helpers import ROOT, SHARED, copy_people
from hypothesis import HealthCheck, settings

import lbpface

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def orl():
    for folder in (SHARED / "orl", ROOT / "demo/orl"):
        if folder.is_dir():
            return folder
    pytest.fail("the tests need the ORL faces; run scripts/test, which gets them")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the benchmark data; set LBPFACE_DATA")
    return SHARED


@pytest.fixture(autouse=True)
def in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photos(orl, tmp_path):
    """Eight people with three crops each."""
    return copy_people(orl, tmp_path / "photos", range(1, 9), (1, 2, 3))


@pytest.fixture
def gallery(photos, tmp_path):
    lbpface.enroll(tmp_path / "g.db", photos, config="ulbp", cropped=True, jobs=1)
    return tmp_path / "g.db"
