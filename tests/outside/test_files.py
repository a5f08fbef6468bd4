"""A study's YAML file, and the files of results that programs write."""

import pytest

from tqa_lib import InputError
from tqa_lib.outside.description import read_description
from tqa_lib.outside.result_files import read_lines, read_scores, values_of

STUDY = """\
command: python t.py --lr {lr} --aug {aug}
vary:
  lr: [1e-3, 0.10]
  aug: no, yes
metrics:
  acc: 'acc: (\\S+)'
"""


@pytest.mark.parametrize(
    "saved",
    [
        STUDY.encode(),
        STUDY.replace("\n", "  \r\n").encode("utf-8-sig"),
        STUDY.encode("utf-16"),
        (STUDY.replace("vary", "Vary").replace("yes", "yes,") + "env:\n").encode(),
    ],
)
def test_values_stay_as_typed_however_the_file_was_saved(tmp_path, saved):
    (file := tmp_path / "s.yaml").write_bytes(saved)
    found = read_description(file)
    assert found.vary == {"lr": ["1e-3", "0.10"], "aug": ["no", "yes"]}
    assert found.command == ["python", "t.py", "--lr", "{lr}", "--aug", "{aug}"]
    assert found.metrics["acc"].pattern == r"acc: (\S+)"


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        ("seed: 3", "line 7: unknown key 'seed'. Did you mean 'seeds'"),
        ("seeds: many", "line 7: seeds"),
        ("vary: {}", "line 7: vary is given twice"),
        ('  loss: "loss (\\S+)"', "line 7: .* single quotes"),
        ("results: {output}", "line 7: put a value that begins with { in quotes"),
        ("\tseeds: 2", "line 7"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, added, cause):
    (file := tmp_path / "s.yaml").write_text(STUDY + added)
    with pytest.raises(InputError, match=cause):
        read_description(file)


@pytest.mark.parametrize(
    "text",
    [
        "epoch,val.acc\n1,0.5\n2,0.75\n",
        "\ufeff Epoch ; Val.Acc \r\n1; 0.5\r\n\r\n2;\r\n2; 0.75;\r\n",
        "epoch\tval.acc\r1\t0.5\r2\t0.75",
        '{"val": {"acc": 0.5}}\n{"loss": 1}\n{"val": {"acc": 0.75}}\n',
        '[{"val.acc": 0.5}, {"val.acc": 0.75}]',
        '{"val": {"acc": [0.5, 0.75]}, "name": "x"}',
    ],
)
def test_a_metric_is_found_in_any_usual_file(tmp_path, text):
    (file := tmp_path / "r").write_bytes(text.encode())
    assert list(map(float, values_of("val.acc", read_lines(file)))) == [0.5, 0.75]


@pytest.mark.parametrize(
    "text",
    [
        "1\n0\n1\n",
        "[true, false, true]",
        "id,correct\na,True\nb,False\nc,True",
        '{"score": [1, 0, 1]}',
    ],
)
def test_scores_are_found_in_any_usual_file(tmp_path, text):
    (file := tmp_path / "s").write_text(text)
    assert read_scores(file, "accuracy", {}).scores.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,score\na,1\nb,\n", "score 2"),
        ("id,label\na,1\n", "needs a column named score"),
        ("id,score\na,1\nb,0\nc,1\nMean,0.667\n", "sums up the others"),
        ("id,score\na,1\nb,1\ntotal,2\n", "sums up the others"),
        ("id,score\na,0,5\n", "more values than there are columns"),
    ],
)
def test_scores_that_could_be_misread_are_refused(tmp_path, text, cause):
    (file := tmp_path / "s").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_scores(file, "accuracy", {})
