from tqa_lib.qa.text.vocabulary import UNKNOWN, Vocabulary


def test_the_most_common_words_get_numbers_and_the_rest_are_unknown():
    vocabulary = Vocabulary.most_common("abbccc", 2)
    assert vocabulary.encode("cba") == [2, 3, UNKNOWN]
    assert Vocabulary(vocabulary.words).encode("cba") == [2, 3, UNKNOWN]


def test_added_words_take_the_next_numbers():
    vocabulary = Vocabulary("a")
    assert vocabulary.add("babc") == [3, 2, 3, 4]
    assert len(vocabulary) == 5
