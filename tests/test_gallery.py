import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import (
    COMMAND,
    CROPS,
    ROOT,
    as_ordinary_user,
    contents,
    counts,
    grey,
    people,
    run,
    run_json,
)

import lbpface
from lbpface.config import load


def test_a_gallery_needs_nothing_but_its_file(photos, orl, monkeypatch):
    lbpface.enroll("g.db", photos, jobs=1)
    before = lbpface.match("g.db", orl / "s2/4.pgm")
    shutil.rmtree(photos)
    os.rename("g.db", "moved.db")
    monkeypatch.setattr("lbpface.pipeline.model.WEIGHTS", Path("gone"))
    monkeypatch.setattr(load, "preset_files", lambda: {"default": ROOT / "configs/riu.yaml"})
    assert lbpface.match("moved.db", orl / "s2/4.pgm", config="default") == before
    assert lbpface.enroll("moved.db", orl / "s9/1.pgm", label="s9", jobs=1).added == 1
    assert before[0].label == "s2"


@pytest.mark.parametrize("options", [["-c", "riu"], ["--set", "P=16"], ["--set", "cropped=no"]])
def test_conflicting_settings_are_an_error(gallery, photos, options):
    before = gallery.read_bytes()
    for command in ("enroll", "match"):
        assert "other settings" in run(command, gallery, photos, *options, code=2).stderr
    assert gallery.read_bytes() == before


def test_a_gallery_of_nobody_takes_new_settings(tmp_path):
    (tmp_path / "p/A").mkdir(parents=True)
    cv2.imwrite("p/A/1.png", np.random.default_rng(0).integers(0, 255, (60, 60), np.uint8))
    assert "--cropped" in run("enroll", "g.db", "p", "-c", "ulbp", code=3).stderr
    assert run_json("enroll", "g.db", "p", "-c", "ulbp", "--cropped")["added"] == 1


@pytest.mark.parametrize("kind", ["text", "database", "newer"])
def test_another_kind_of_file_is_left_untouched(gallery, photos, kind):
    path = gallery if kind == "newer" else Path("other.db")
    if kind == "text":
        path.write_text("notes " * 100)
    else:
        with sqlite3.connect(path) as db:
            db.execute("PRAGMA user_version = 99" if kind == "newer" else "CREATE TABLE t (x)")
    before = path.read_bytes()
    for command in (
        ["enroll", path, photos],
        ["match", path, photos],
        ["gallery", "remove", path, "s1"],
    ):
        assert ("newer" if kind == "newer" else "not an lbpface gallery") in run(
            *command, code=1
        ).stderr
    assert path.read_bytes() == before


def test_check_finds_damage(gallery):
    run("gallery", "check", gallery)
    shutil.copy(gallery, "cut.db")
    os.truncate("cut.db", gallery.stat().st_size // 2)
    run("gallery", "check", "cut.db", code=1)
    with sqlite3.connect(gallery) as db:
        db.execute("DELETE FROM blocks")
    assert "templates" in run("gallery", "check", gallery, code=1).stderr


def test_outputs_are_owner_only_and_never_replace_a_gallery(gallery, photos):
    run("extract", photos, "-o", "f.npz", "-c", "riu", "--cropped", umask=0)
    assert [os.stat(name).st_mode & 0o777 for name in (gallery, "f.npz")] == [0o600, 0o600]
    run("extract", photos, "-o", gallery, "-c", "riu", "--cropped", code=2)


def test_match_works_on_a_read_only_file_in_a_read_only_folder(gallery, photos):
    os.mkdir("safe")
    shutil.copy(gallery, "safe/g.db")
    os.chmod("safe/g.db", 0o400)
    os.chmod("safe", 0o500)
    subprocess.run([*as_ordinary_user(), *COMMAND, "match", "safe/g.db", photos / "s1"], check=True)
    assert os.listdir("safe") == ["g.db"]
    assert Path("safe/g.db").read_bytes() == gallery.read_bytes()


@pytest.mark.parametrize("config", ["ulbp", "eigenfaces"])
def test_removal_erases_templates_names_and_paths(photos, config):
    (photos / "s1").rename(photos / "Lovelace")
    lbpface.enroll("g.db", photos, config=config, cropped=True, jobs=1)
    templates = [row for label, row in contents("g.db") if label == "Lovelace"]
    assert "would bring Lovelace back" in run("gallery", "remove", "g.db", "Lovelace").stderr
    data = Path("g.db").read_bytes()
    assert b"Lovelace" not in data
    assert not any(row[at : at + 200] in data for row in templates for at in (0, 1000, 2000))
    assert counts(lbpface.enroll("g.db", photos, jobs=1)) == {"added": 3, "unchanged": 21}
    shutil.rmtree(photos / "Lovelace")
    assert "bring" not in run("gallery", "remove", "g.db", "Lovelace").stderr


def test_removing_an_unknown_name_changes_nothing(gallery):
    assert 'did you mean "s1"' in run("gallery", "remove", gallery, "s2", "S1", code=2).stderr
    assert len(people(gallery)) == 8


def test_a_rename_merges_and_lasts_through_syncs(gallery, photos, orl):
    run("gallery", "rename", gallery, "s1", "Ada")
    lbpface.gallery_rename(gallery, "s2", "Ada")
    lbpface.gallery_rename(gallery, "Ada", "s3")
    shutil.copy(orl / "s1/4.pgm", photos / "s1")
    (photos / "s2/1.pgm").touch()
    assert counts(lbpface.enroll(gallery, photos, prune=True, jobs=1)) == {
        "added": 1,
        "unchanged": 24,
    }
    assert people(gallery) == {"s3": 10} | {f"s{n}": 3 for n in range(4, 9)}
    assert lbpface.gallery_check(gallery) == []


def test_reindex_equals_a_fresh_enrolment_and_keeps_renames(gallery, photos):
    lbpface.gallery_rename(gallery, "s1", "Ada")
    run("gallery", "reindex", gallery, "-c", "lpq")
    assert counts(lbpface.enroll(gallery, photos, config="lpq")) == {"unchanged": 24}
    (photos / "s1").rename(photos / "Ada")
    lbpface.enroll("fresh.db", photos, **CROPS | {"config": "lpq"})
    assert contents(gallery) == contents("fresh.db")


def test_reindex_loses_nobody_unless_forced(gallery, photos):
    shutil.rmtree(photos / "s1")
    before = gallery.read_bytes()
    assert "--force" in run("gallery", "reindex", gallery, "-c", "riu", code=1).stderr
    assert gallery.read_bytes() == before
    assert os.listdir().count("g.db-draft") == 0
    assert lbpface.gallery_reindex(gallery, config="riu", force=True, jobs=1).removed == 3


def test_a_loaded_matcher_follows_the_file(gallery, photos):
    matcher, probe = lbpface.Matcher(gallery, threshold="none"), photos / "s8/1.pgm"
    assert next(matcher.match(probe)).label == "s8"
    lbpface.gallery_rename(gallery, "s8", "Ada")
    assert next(matcher.match(probe)).label == "Ada"
    lbpface.gallery_reindex(gallery, config="riu", jobs=1)
    assert [next(matcher.match(probe)).distance for _ in range(2)] == [0, 0]


def opencv_model(photos, **options):
    paths = sorted(photos.glob("*/*.pgm"))
    model = cv2.face.LBPHFaceRecognizer.create(**options)
    model.train(
        [grey(path) for path in paths], np.array([int(path.parent.name[1:]) for path in paths])
    )
    return model


@pytest.mark.parametrize("name", ["m.yml", "m.xml", "m.yml?base64", "m.yml.gz", "old.yml"])
def test_an_opencv_model_predicts_the_same_after_import_and_export(photos, orl, name):
    model = opencv_model(photos, radius=2, neighbors=6, grid_x=4, grid_y=5, threshold=6.5)
    names = {1: 'Zoë "Z" <&> O\'Neil', 2: "李明", 3: "007"}
    for number, label in names.items():
        model.setLabelInfo(number, label)
    model.write(name)
    if name == "old.yml":
        lines = Path(name).read_text().splitlines()
        Path(name).write_text(
            "\n".join(line.removeprefix("   ") for line in lines if "opencv_lbph" not in line)
        )
    name = name.partition("?")[0]
    assert run_json("gallery", "import", "g.db", name)["added"] == 24
    assert counts(lbpface.gallery_import("g.db", name)) == {"unchanged": 24}
    run("gallery", "export", "g.db", f"out{name}")
    back = cv2.face.LBPHFaceRecognizer.create()
    back.read(f"out{name}")
    probes = sorted(orl.glob("s[1-9]/4.pgm"))
    matches = lbpface.match("g.db", probes, jobs=1)
    assert {match.status for match in matches} == {"match", "unknown"}
    for path, match in zip(probes, matches, strict=True):
        number, distance = model.predict(grey(path))
        assert back.predict(grey(path)) == (number, distance)
        assert match.label == (None if number < 0 else names.get(number, str(number)))
        assert number < 0 or match.distance == pytest.approx(distance, rel=1e-5)
    assert {number: back.getLabelInfo(number) for number in names} == names


def test_export_and_import_refuse_what_they_cannot_carry(gallery, photos):
    assert "reindex" in run("gallery", "export", gallery, "m.yml", code=2).stderr
    opencv_model(photos).write("m.yml")
    assert "other settings" in run("gallery", "import", gallery, "m.yml", code=2).stderr
    os.truncate("m.yml", 100_000)
    assert "not a whole" in run("gallery", "import", "new.db", "m.yml", code=1).stderr
    assert not os.path.exists("new.db")


@pytest.mark.parametrize("name", ["orl", "yaleb"])
def test_the_opencv_preset_gives_opencvs_answers(name, orl, request):
    folder = orl if name == "orl" else request.getfixturevalue("shared") / name
    paths = sorted(folder.glob("*/*.p??"))[:: 2 if name == "orl" else 9]
    Path("m.csv").write_text(
        "".join(f"{path};{number}\n" for number, path in enumerate(paths[::2]))
    )
    lbpface.enroll("g.db", "m.csv", config="opencv", cropped=True)
    model = cv2.face.LBPHFaceRecognizer.create()
    model.train([grey(path) for path in paths[::2]], np.arange(len(paths[::2])))
    for path, match in zip(
        paths[1::2], lbpface.match("g.db", paths[1::2], threshold="none"), strict=True
    ):
        assert model.predict(grey(path)) == (
            int(match.label),
            pytest.approx(match.distance, rel=1e-5),
        )
