import json
import shutil

from tests.reader.small import config
from tqa_lib import load_task, open_tqa
from tqa_lib.reader import READER


def test_a_summary_is_read_if_asked_for_and_an_edit_to_it_is_noticed(textbook, tiny, tmp_path):
    file = next(shutil.copytree(textbook.path, tmp_path / "tqa").glob("val/*.json"))
    lessons = json.loads(file.read_bytes())
    asked = load_task(textbook).scored[0].questions[0].text

    def prompts(word, summaries):
        lessons[0]["adjunctTopics"] = {
            " lesson summary": {"content": {"text": f"{word} {asked}"}},
            "Recall": {"content": {"text": "An exercise."}},
            "Vocabulary": {"ice": "solid water", "snow": ""},
            "Introduction": 7,
        }
        file.write_text(json.dumps(lessons))
        data = open_tqa(str(tmp_path / "tqa"))
        assert data.fingerprint == textbook.fingerprint  # as stored results know it
        assert load_task(data).scored[0].summaries == (f"{word} {asked}", "ice: solid water")
        settings = config(tiny, {"retrieval.summaries": summaries, "retrieval.passages": 3})
        return (READER.prepare(settings, data) / "scored.jsonl").read_text()

    assert "Firstly" not in prompts("Firstly", False)
    assert "Firstly" in prompts("Firstly", True)
    assert "Secondly" in prompts("Secondly", True)
