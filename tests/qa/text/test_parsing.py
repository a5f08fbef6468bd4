from tqa_lib.qa.text.parsing import cached_parses, parse

SM = "en_core_web_sm"


def test_trees_are_over_lower_case_words_without_punctuation():
    (trees,) = parse(["Rivers carve deep canyons.\n\nThe rain falls."], SM)
    assert trees.words == ["rivers", "carve", "deep", "canyons", "the", "rain", "falls"]
    assert trees.heads == [1, 1, 3, 1, 5, 6, 6]
    assert trees.relations[:2] == ["nsubj", "ROOT"]


def test_stored_parses_equal_fresh_ones():
    paragraphs = ["Ice melts.", "", "?!"]
    assert cached_parses(paragraphs, SM) == list(parse(paragraphs, SM))
