import json
import shutil
import sys
import zipfile

import pytest
from PIL import Image

from tests.qa.diagrams.drawn import joined
from tqa_lib.base.errors import InputError
from tqa_lib.qa.datasets.catalog import open_tqa
from tqa_lib.qa.datasets.lessons import Diagram, ImageFile, TextBox
from tqa_lib.qa.datasets.tasks import load_lessons, load_task
from tqa_lib.qa.diagrams import ocr
from tqa_lib.qa.diagrams.graph import DiagramConfig, DiagramGraph
from tqa_lib.qa.diagrams.images import image_bytes
from tqa_lib.qa.diagrams.sources import diagram_graphs

CYCLE = {"fruit-seed", "seed-seedling", "flower-seedling", "flower-fruit"}
ZONES = {"sunlight zone-twilight zone", "midnight zone-twilight zone"}
NOTED = (TextBox("noted"),)


@pytest.fixture
def cycle(sample):
    return sample / "test" / "question_images" / "plant_cycle_9035.png"


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)


def diagrams_of(lessons):
    asked = [q.diagram for lesson in lessons for q in lesson.questions if q.diagram]
    return asked + [diagram for lesson in lessons for diagram in lesson.diagrams]


def test_the_samples_test_split_is_read_from_its_images_by_default(sample):
    lessons = load_lessons(open_tqa(str(sample), "test"))
    graphs = diagram_graphs(diagrams_of(lessons), DiagramConfig())
    assert {name: (joined(graph), graph.objects) for name, graph in graphs.items()} == {
        "plant_cycle_9035.png": (CYCLE, 4),
        "ocean_zones_9036.png": (ZONES, 3),
        "ocean_zones_9037.png": (ZONES, 3),
    }


def test_the_samples_train_and_val_need_no_extra(sample, without_extra):
    task = load_task(open_tqa(str(sample), "val"))
    graphs = diagram_graphs(diagrams_of(task.train + task.scored), DiagramConfig())
    assert len(graphs) == 36
    assert all(graph.edges for graph in graphs.values())


def test_the_setting_picks_the_source(cycle, tmp_path):
    parse = {"text": {"T0": {"value": "parsed"}}, "relationships": {}}
    (tmp_path / "1.png.json").write_text(json.dumps(parse))
    diagrams = [
        Diagram("all_1.png", NOTED, image=ImageFile(cycle)),
        Diagram("noted_2.png", NOTED),
        Diagram("drawn_3.png", image=ImageFile(cycle)),
        Diagram("nothing_4.png"),
    ]

    def first_labels(*settings):
        graphs = diagram_graphs(diagrams, DiagramConfig(*settings))
        return [graph.labels[0].text if graph.labels else None for graph in graphs.values()]

    assert first_labels("auto") == ["noted", "noted", "fruit", None]
    assert first_labels("boxes") == ["noted", "noted", None, None]
    assert first_labels("image") == ["fruit", None, "fruit", None]
    assert first_labels("ai2d", tmp_path) == ["parsed", "noted", "fruit", None]


def test_without_the_extra_the_error_names_it_and_the_setting(cycle, without_extra):
    diagrams = [Diagram("a.png", image=ImageFile(cycle))]
    with pytest.raises(InputError, match=r"a\.png.*tqa-lib\[images\].*diagrams\.source=boxes"):
        diagram_graphs(diagrams, DiagramConfig())
    assert diagram_graphs(diagrams, DiagramConfig("boxes")) == {"a.png": DiagramGraph()}


def test_a_source_that_could_change_nothing_is_refused(tmp_path):
    with pytest.raises(InputError, match="has an image file"):
        diagram_graphs([Diagram("a.png", NOTED)], DiagramConfig("image"))
    with pytest.raises(ValueError, match=r"needs diagrams\.ai2d"):
        DiagramConfig("ai2d")
    with pytest.raises(ValueError, match="read only with"):
        DiagramConfig(ai2d=tmp_path)


def test_an_image_is_annotated_if_any_lesson_annotates_it():
    diagrams = [Diagram("a.png"), Diagram("a.png", NOTED), Diagram("a.png")]
    assert diagram_graphs(diagrams, DiagramConfig())["a.png"].labels == NOTED


def test_images_in_a_zip_are_read_and_broken_ones_are_reported(cycle, tmp_path, capsys):
    with zipfile.ZipFile(tmp_path / "book.zip", "w") as archive:
        archive.write(cycle, "val/good.png")
        archive.writestr("val/cut.png", cycle.read_bytes()[:500])
    names = ("cut.png", "good.png", "gone.png")
    diagrams = [Diagram(n, image=ImageFile(tmp_path / "book.zip", f"val/{n}")) for n in names]
    graphs = diagram_graphs(diagrams, DiagramConfig())
    assert joined(graphs["good.png"]) == CYCLE
    assert graphs["cut.png"] == graphs["gone.png"] == DiagramGraph()
    said = capsys.readouterr().err
    assert "cut.png is damaged" in said
    assert "gone.png" in said
    assert image_bytes(diagrams[1].image) == cycle.read_bytes()


def test_an_image_is_cached_by_its_content(cycle, tmp_path, monkeypatch):
    def graph(path):
        return diagram_graphs([Diagram("a", image=ImageFile(path))], DiagramConfig())["a"]

    first, reads, read_lines = graph(cycle), [], ocr.read_lines
    monkeypatch.setattr(ocr, "read_lines", lambda image: reads.append(1) or read_lines(image))
    copy = shutil.copy(cycle, tmp_path / "copy.png")
    assert (graph(copy), len(reads)) == (first, 0)
    Image.open(cycle).convert("L").save(copy, "JPEG")
    assert (joined(graph(copy)), len(reads)) == (CYCLE, 1)


@pytest.mark.parametrize("size", [(1, 1), (5000, 2), (200, 200)])
def test_a_blank_image_of_any_shape_has_an_empty_graph(tmp_path, size):
    Image.new("RGB", size, "white").save(tmp_path / "a.png")
    diagrams = [Diagram("a.png", image=ImageFile(tmp_path / "a.png"))]
    assert diagram_graphs(diagrams, DiagramConfig()) == {"a.png": DiagramGraph()}


def test_a_real_life_cycle_gives_the_same_graph_as_its_annotators(real_data):
    diagrams = [Diagram("2185.png", image=ImageFile(real_data / "ai2d" / "images" / "2185.png"))]
    (read,) = diagram_graphs(diagrams, DiagramConfig("image")).values()
    (parsed,) = diagram_graphs(diagrams, DiagramConfig("ai2d", real_data / "ai2d")).values()
    assert joined(read) == joined(parsed) != set()
