import json
import sys

import pytest
from PIL import Image

from tests.qa.diagrams.drawn import Page
from tqa_lib.app import main


@pytest.fixture
def tqa(tmp_path, monkeypatch, capsys):
    """Runs `tqa diagram` beside chain.png, and returns its status, output and errors."""
    page = Page()
    page.write(grass=(80, 60), mouse=(520, 60), sun=(300, 340))
    page.arrow((120, 60), (475, 60))
    page.image.save(tmp_path / "chain.png")
    monkeypatch.chdir(tmp_path)

    def run(*words):
        with pytest.raises(SystemExit) as stopped:
            main(["diagram", *words])
        return stopped.value.code, *capsys.readouterr()

    return run


def test_text_lists_the_labels_and_edges(tqa):
    status, out, _ = tqa("chain.png")
    assert status == 0
    assert "2  sun\nEdges: 1\n" in out
    assert "grass -- mouse" in out or "mouse -- grass" in out


def test_json_is_alone_on_stdout_and_the_overlay_marks_the_edge(tqa):
    status, out, _ = tqa("chain.png", "--format", "json", "--overlay", "new/seen.png")
    graph = json.loads(out)
    assert (status, sorted(graph["labels"])) == (0, ["grass", "mouse", "sun"])
    assert (graph["edges"], graph["objects"]) == ([[0, 1]], 3)
    left, top, right, bottom = graph["boxes"][2]
    assert left < 300 < right and top < 340 < bottom
    with Image.open("new/seen.png") as overlay:
        assert overlay.size == (600, 400)
        column = [overlay.getpixel((300, y)) for y in range(50, 70)]
    assert any(red > green + 100 for red, green, _ in column)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["none.png"], "cannot read none.png"),
        (["."], "cannot read ."),
        ([__file__], "is not an image"),
        (["chain.png", "--overlay", "./chain.png"], "would replace the image"),
        (["chain.png", "--overlay", "seen.svg"], "ends in .png or .jpg"),
    ],
)
def test_bad_input_gets_one_message(tqa, words, cause):
    status, out, err = tqa(*words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_without_the_extra_it_says_what_to_install(tqa, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    status, _, err = tqa("chain.png")
    assert status == 2
    assert "tqa-lib[images]" in err
