import json

import pytest

from tests.qa.diagrams.drawn import joined
from tqa_lib.base.errors import InputError
from tqa_lib.qa.diagrams.ai2d import ParseFolder, read_parse

NAMES, LINKS = "intraObjectLabel", "interObjectLinkage"


def write(path, words, relations=()):
    """A parse graph whose texts T0, T1, ... hide behind the letters A, B, ..."""
    fields = ("category", "origin", "destination", "connector")
    parse = {
        "text": {
            f"T{i}": {"value": word, "replacementText": "ABCDE"[i], "rectangle": [[9, 8], [1, 2]]}
            for i, word in enumerate(words.split())
        },
        "blobs": {end: {} for relation in relations for end in relation if end[0] == "B"},
        "relationships": {
            str(i): dict(zip(fields, relation, strict=False))
            for i, relation in enumerate(relations)
        },
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(parse, indent=1))
    return path


def texts(graph):
    return [label.text for label in graph.labels]


def test_labels_are_joined_through_blobs_and_arrows(tmp_path):
    relations = [
        (NAMES, "T0", "B0"),
        (NAMES, "T1", "B1"),
        (LINKS, "B0", "B1", "A0"),
        (LINKS, "B1", "T2", "A1"),
        ("arrowDescriptor", "T3", "A1"),
        ("imageTitle", "T4", "I0"),
    ]
    graph = read_parse(write(tmp_path / "1.json", "grass mouse owl hunted title", relations))
    assert joined(graph) == {"grass-mouse", "mouse-owl", "hunted-mouse", "hunted-owl"}
    assert graph.objects == 3
    assert graph.labels[0].box == (1, 2, 9, 8)


def test_arrows_are_followed_through_unlabelled_blobs_but_not_against_their_direction(tmp_path):
    arrows = [("T0", "B0"), ("T1", "B0"), ("B0", "B1"), ("B1", "B0"), ("B1", "T2")]
    path = write(tmp_path / "1.json", "a b c", [(LINKS, *ends) for ends in arrows])
    assert joined(read_parse(path)) == {"a-c", "b-c"}


def test_the_parts_of_a_blob_are_joined_and_counted_in_its_place(tmp_path):
    parts = [("intraObjectLinkage", f"T{i}", "B0", f"A{i}") for i in range(3)]
    graph = read_parse(write(tmp_path / "1.json", "leaf root stem", parts))
    assert (joined(graph), graph.objects) == ({"leaf-root", "leaf-stem", "root-stem"}, 3)


def test_a_graph_is_found_by_name_before_number(tmp_path):
    write(tmp_path / "annotations" / "17.png.json", "number")
    write(tmp_path / "annotations" / "Soil_17.JSON", "name")
    write(tmp_path / "questions" / "17.png.json", "other")
    folder = ParseFolder(tmp_path)
    assert texts(folder.graph("soil_17.png")) == ["name"]
    assert texts(folder.graph("tides_17.png")) == texts(folder.graph("17.jpg")) == ["number"]
    assert folder.graph("tides_117.png") is None
    assert folder.graph("tides_20017.png") is None


@pytest.mark.parametrize("file", ["17.png.json", "soil_17.png.json"])
def test_a_lettered_image_gets_the_letters_and_never_the_words(tmp_path, file):
    write(tmp_path / file, "humus clay", [(LINKS, "T0", "T1")])
    graph = ParseFolder(tmp_path).graph("soil_10017.png")
    assert (texts(graph), graph.edges) == (["A", "B"], ((0, 1),))


def test_a_lettered_image_drops_a_label_that_has_no_letter(tmp_path):
    path = write(tmp_path / "17.png.json", "humus clay")
    path.write_text(path.read_text().replace('"replacementText": "A",', ""))
    assert texts(ParseFolder(tmp_path).graph("soil_10017.png")) == ["B"]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    clean = write(tmp_path / "1.json", "humus clay", [(LINKS, "T0", "T1")])
    saved = tmp_path / "2.json"
    saved.write_text(clean.read_text().replace("clay", " clay "), "utf-8-sig", newline="\r\n")
    assert read_parse(saved) == read_parse(clean)


def test_labels_are_in_the_order_of_their_numbers_not_of_the_file(tmp_path):
    parse = {"text": {f"T{n}": {"value": n} for n in (10, 2, 0)}, "relationships": {}}
    (tmp_path / "1.json").write_text(json.dumps(parse))
    assert texts(read_parse(tmp_path / "1.json")) == ["0", "2", "10"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"text": {', "line 1 column"),
        (b'{"questions": {}}', "text: Field required"),
        (b'{"text": {"T0": {"rectangle": [[1, 2]]}}, "relationships": {}}', "T0: rectangle"),
        (b"\xff\xfe{\x00", "not UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_the_place(tmp_path, content, cause):
    (tmp_path / "17.json").write_bytes(content)
    with pytest.raises(InputError, match=rf"17\.json.*{cause}"):
        read_parse(tmp_path / "17.json")


def test_a_folder_that_is_missing_empty_or_ambiguous_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        ParseFolder(tmp_path / "none")
    with pytest.raises(InputError, match=r"no \.json file"):
        ParseFolder(tmp_path)
    write(tmp_path / "17.json", "a")
    write(tmp_path / "17.png.json", "b")
    with pytest.raises(InputError, match="keep one"):
        ParseFolder(tmp_path).graph("soil_17.png")


def test_every_real_parse_graph_is_read(real_data):
    graphs = {p.name: read_parse(p) for p in (real_data / "ai2d" / "annotations").glob("*.json")}
    cycle = graphs["2185.png.json"]
    assert (len(cycle.edges), cycle.objects) == (6, 6)
    assert all(0 <= i < j < len(g.labels) for g in graphs.values() for i, j in g.edges)
