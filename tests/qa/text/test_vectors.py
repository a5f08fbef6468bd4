import zipfile

import numpy as np
import pytest

from tqa_lib import InputError
from tqa_lib.qa.text.config import TextConfig
from tqa_lib.qa.text.vectors import word_vectors

GLOVE = "rock 1.0 2.0\n. . . 9.0 9.0\n\u00a0 7.0 7.0\n. 3.0 4.0\nEarth 5.0 6.0\nrock 0.0 0.0\n"
WORDS, EXPECTED = ["rock", ".", "earth", "Rock"], [[1, 2], [3, 4], [5, 6], [1, 2]]


def vectors(path, words=WORDS):
    return word_vectors(words, TextConfig(vectors=path)).tolist()


def written(folder, content, name="glove.txt"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize(
    "text",
    [
        GLOVE,
        "\ufeff" + GLOVE.replace("\n", "\r\n"),
        GLOVE.replace("\n", "\r"),
        "\n " + GLOVE.replace("\n", " \n\n"),
        GLOVE.replace(" ", "\t"),
        "6 2\n" + GLOVE,
    ],
    ids=["clean", "windows", "old-mac", "blanks", "tabs", "fasttext"],
)
def test_a_glove_file_however_it_was_saved(tmp_path, text):
    assert vectors(written(tmp_path, text)) == EXPECTED


def test_a_word_made_of_spaces_is_not_mistaken_for_its_first_number(tmp_path):
    assert vectors(written(tmp_path, GLOVE), ["7.0", "rock"])[1] == [1, 2]


def test_a_zip_of_one_file_is_read_and_one_of_several_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "glove.ZIP", "w") as archive:
        archive.writestr("glove.txt", GLOVE)
        archive.writestr("__MACOSX/._glove.txt", "")
    assert vectors(tmp_path / "glove.ZIP") == EXPECTED
    with zipfile.ZipFile(tmp_path / "glove.ZIP", "a") as archive:
        archive.writestr("glove.50d.txt", GLOVE)
    with pytest.raises(InputError, match=r"glove\.txt, glove\.50d\.txt"):
        vectors(tmp_path / "glove.ZIP")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no word vectors"),
        ("rock,1.0,2.0\n", "line 1"),
        ("ice 1.0 2.0\nrock 1.0\n", "line 2: expected a word and 2 numbers"),
        ("ice 1.0 2.0\nrock 1.0 2.0 3.0\n", "line 2"),
        ("ice 1.0 2.0\nrock 1.0 nan\n", "line 2"),
        (GLOVE.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_broken_file_gets_a_message_with_the_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        vectors(written(tmp_path, content))


def test_a_missing_file_and_a_false_zip_are_named(tmp_path):
    for path in (tmp_path / "absent.txt", written(tmp_path, GLOVE, "glove.zip")):
        with pytest.raises(InputError, match=path.name):
            vectors(path)


def test_a_word_without_a_vector_gets_the_same_random_one_in_any_list():
    config = TextConfig("en_core_web_sm")
    first, second = word_vectors(["rock", "ice"], config), word_vectors(["ice"], config)
    assert first.shape == (2, 300)
    assert first[1].tolist() == second[0].tolist() != first[0].tolist()


def test_the_default_pipelines_vectors_put_related_words_together():
    river, stream, proton = (
        row / np.linalg.norm(row)
        for row in word_vectors(["river", "creek", "proton"], TextConfig())
    )
    assert river @ stream > 0.5 > river @ proton
