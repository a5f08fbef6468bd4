"""Lines are found with the labels given, so that these tests need no OCR."""

import numpy as np
import pytest
from PIL import Image

from tests.qa.diagrams.drawn import Page, joined
from tqa_lib.qa.diagrams.links import linked_graph


def edges(page):
    return joined(linked_graph(page.image, page.labels))


def corners(**style):
    page = Page(**style)
    page.write(a=(80, 60), b=(520, 60), c=(80, 340), d=(520, 340))
    return page


def test_labels_with_nothing_drawn_between_them_are_not_joined():
    assert edges(corners()) == set()


@pytest.mark.parametrize(("paper", "ink"), [("white", "black"), ("navy", "white"), ("tan", "red")])
def test_crossing_arrows_join_their_own_ends(paper, ink):
    page = corners(paper=paper, ink=ink)
    page.arrow((100, 75), (500, 325))
    page.arrow((100, 325), (500, 75))
    assert edges(page) == {"a-d", "b-c"}


def test_three_lines_that_cross_do_not_make_a_picture():
    page = corners()
    page.write(e=(40, 140), f=(560, 140))
    page.arrow((100, 75), (500, 325))
    page.arrow((100, 325), (500, 75))
    page.arrow((60, 140), (540, 140))
    assert edges(page) == {"a-d", "b-c", "e-f"}


def test_a_curve_and_an_elbow_are_followed():
    page = corners()
    page.pen.arc((70, -60, 530, 140), 15, 165, "black", 2)
    page.line((100, 340), (300, 340), (400, 300), (500, 335))
    assert edges(page) == {"a-b", "c-d"}


def test_framed_labels_inside_a_border_are_joined_by_lines_that_touch_the_frames():
    page = Page()
    page.write(sun=(100, 100), leaf=(500, 100), worm=(500, 300), rock=(100, 300))
    page.pen.rectangle((4, 4, 595, 395), outline="black", width=2)
    for x, y in [(100, 100), (500, 100), (500, 300), (100, 300)]:
        page.pen.rectangle((x - 60, y - 35, x + 60, y + 35), outline="black", width=2)
    page.arrow((160, 100), (440, 100))
    page.arrow((500, 135), (500, 265))
    assert edges(page) == {"leaf-sun", "leaf-worm"}


def test_a_fat_arrow_joins_the_captions_of_the_pictures_it_runs_between():
    page = Page()
    for x in (70, 300, 530):
        page.blob(x, 180)
    page.write(egg=(70, 240), hen=(300, 240), fox=(530, 240))
    arrow = [(140, 168), (195, 168), (195, 152), (230, 180), (195, 208), (195, 192), (140, 192)]
    page.pen.polygon(arrow, "red")
    assert edges(page) == {"egg-hen"}


def test_arrows_lead_through_a_picture_without_a_label():
    page = corners()
    page.blob(300, 200)
    page.arrow((100, 75), (250, 168))
    page.arrow((350, 232), (500, 325))
    assert edges(page) == {"a-d"}


def test_parts_are_joined_in_the_order_of_the_places_that_their_lines_point_at():
    page = Page()
    page.pen.rectangle((200, 20, 400, 380), "#ffdd99")
    page.write(top=(60, 60), low=(60, 340), middle=(540, 200))
    page.line((90, 60), (300, 60))
    page.line((90, 340), (300, 340))
    page.line((495, 200), (300, 200))
    assert edges(page) == {"middle-top", "low-middle"}


def test_noise_gives_a_well_formed_graph():
    page = corners()
    noise = np.random.default_rng(0).integers(256, size=(400, 600, 3), dtype=np.uint8)
    graph = linked_graph(Image.fromarray(noise), page.labels)
    assert graph.labels == tuple(page.labels)
    assert all(0 <= i < j < 4 for i, j in graph.edges)
