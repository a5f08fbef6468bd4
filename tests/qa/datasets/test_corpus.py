import json
import shutil
import zipfile

import pytest

from tests.qa.datasets.builders import lesson, passage, question, write, write_tqa
from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets import archives
from tqa_lib.qa.datasets.corpus import read_corpus

IMAGE = "val/question_images/ice_1.png"


@pytest.fixture
def root(tmp_path):
    visual = {"D1": question(imagePath="question_images/ice_1.png")}
    val = [lesson("L_0002", topics={"T_1": "Café ice.", "T_2": "Snow."}, diagram_questions=visual)]
    root = write_tqa(tmp_path / "parent/tqa_train_val_test", train=[lesson()], val=val)
    write(root / IMAGE, b"pixels")
    return root


@pytest.fixture
def archive(root, tmp_path):
    shutil.make_archive(tmp_path / "tqa", "zip", root.parent)
    return tmp_path / "tqa.zip"


def test_the_folder_its_parent_and_the_zip_are_the_same_data(root, archive):
    assert len({read_corpus(path).fingerprint for path in (root, root.parent, archive)}) == 1
    image = read_corpus(archive).split("val").lessons[0].questions[-1].diagram.image
    with zipfile.ZipFile(image.path) as opened:
        assert opened.read(image.member) == b"pixels"


def test_one_split_opens_from_its_folder_or_its_file(root):
    renamed = shutil.copy(root / "val/tqa_v1_val.json", root / "val/mine.json")
    alone = [read_corpus(path) for path in (root / "val", root / "val/tqa_v1_val.json", renamed)]
    assert [dict(corpus.sizes) for corpus in alone] == [{"val": [1, 2]}] * 3
    assert len({corpus.fingerprint for corpus in alone}) == 1


@pytest.mark.parametrize(
    "resave",
    [
        lambda value: json.dumps(value, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda value: json.dumps(value, sort_keys=True, ensure_ascii=False).encode("utf-16"),
        lambda value: json.dumps(value).replace("\\u00e9 ", "e\\u0301 \\t ").encode(),
        lambda value: json.dumps([*value, None, {}]).encode(),
    ],
)
def test_how_a_file_was_saved_does_not_change_the_fingerprint(root, resave):
    before, file = read_corpus(root).fingerprint, root / "val/tqa_v1_val.json"
    file.write_bytes(resave(json.loads(file.read_bytes())))
    assert read_corpus(root).fingerprint == before


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (IMAGE, b"pixels", b"pixelz"),
        ("val/tqa_v1_val.json", b"Snow", b"Hail"),
        ("train/tqa_v1_train.json", b'"processedText": "b"', b'"processedText": "a"'),
    ],
)
def test_an_edit_that_keeps_the_size_changes_the_fingerprint(root, name, old, new):
    before = read_corpus(root).fingerprint
    (root / name).write_bytes((root / name).read_bytes().replace(old, new))
    assert read_corpus(root).fingerprint != before


def test_a_damaged_cache_is_built_again(root):
    (read_corpus(root).folder / "val.json").write_text("{")
    assert read_corpus(root).split("val").lessons[0].id == "L_0002"


def test_the_later_version_of_a_split_is_read(root):
    write(root / "test/tqa_v1_test.json", [lesson("old")])
    write(root / "test/TQA_v2_test.JSON", [lesson("new")])
    assert read_corpus(root).split("test").lessons[0].id == "new"


def test_two_copies_are_not_mixed(root):
    shutil.copytree(root, root.parent / "copy")
    with pytest.raises(InputError, match="give the folder of one"):
        read_corpus(root.parent)


def test_a_folder_of_both_families_gives_the_one_preferred(root):
    write(root.parent / "RACE/test/high/1.txt", passage())
    assert [read_corpus(root.parent, f).family for f in ("TQA", "RACE")] == ["TQA", "RACE"]


@pytest.mark.parametrize("packing", ["zip", "gztar"])
def test_an_archive_that_was_cut_short_is_named(root, tmp_path, packing):
    cut = tmp_path / shutil.make_archive(tmp_path / "cut", packing, root)
    cut.write_bytes(cut.read_bytes()[:-200])
    with pytest.raises(InputError, match=f"{cut.name}: it is damaged or cut short"):
        read_corpus(cut)


def test_files_over_the_limit_are_refused(root, archive, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 100)
    for path in (root, archive):
        with pytest.raises(InputError, match=r"\.json is over the limit"):
            read_corpus(path)


def test_a_path_without_data_says_what_was_looked_for(tmp_path):
    with pytest.raises(InputError, match=r"neither TQA .*tqa_v1_train\.json"):
        read_corpus(tmp_path)
    with pytest.raises(InputError, match="nowhere does not exist"):
        read_corpus(tmp_path / "nowhere")
