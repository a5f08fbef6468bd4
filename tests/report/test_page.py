import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.report.builders import ablation, datasets, right, row, study
from tqa_lib.report.page import as_html

MARKUP = '<img src="x" id="injected"> & <script>'

# Headless Chromium has no window as narrow as a phone, so the page is measured in a frame.
PHONE = """<iframe src="report.html" style="width: 390px; height: 800px; border: 0"></iframe>
<script>
onload = () => {
  const view = frames[0], page = view.document, all = (s) => [...page.querySelectorAll(s)];
  all("details").forEach((each) => (each.open = true));
  const table = page.querySelector(".scroll");
  table.scrollLeft = 1000;
  document.body.textContent = JSON.stringify({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    smallest: Math.min(...all("body *").map((e) => parseFloat(view.getComputedStyle(e).fontSize))),
    scrolled: table.scrollLeft,
    label: table.querySelector("th[scope=row]").getBoundingClientRect().left,
    images: all("img").map((each) => each.clientWidth / each.naturalWidth),
    requests: view.performance.getEntriesByType("resource").length,
    foreign: all("script, link, #injected").length,
    headings: all("article:first-of-type h2").map((each) => each.innerText),
    text: page.body.innerText,
  });
};
</script>"""


def failed():
    missing = {1: f"OSError: /home/ann/data.csv {'x' * 200} {MARKUP}"}
    config = {"lr": 0.5, "note": MARKUP, "width": 3}
    trained = row("a", right(9), label=MARKUP, missing=missing, run={"config": config})
    return study(trained, title=MARKUP, overrides={"lr": 0.5, "width": 8}, script="my study.py")


def test_the_page_says_how_to_reproduce_it_and_holds_no_local_path():
    page = html.unescape(as_html([failed()]))
    assert "python 'my study.py' --seeds 2 --split val --set lr=0.5</pre>" in page
    assert "OSError: data.csv" in page and "/home/ann" not in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_page_reads_on_a_phone_without_a_network(tmp_path):
    studies = [datasets(), replace(ablation(), name="other"), failed()]
    (tmp_path / "report.html").write_text(as_html(studies), encoding="utf-8")
    (tmp_path / "phone.html").write_text(PHONE)
    flags = "headless disable-gpu no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command.append((tmp_path / "phone.html").as_uri())
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    seen = json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout, re.DOTALL)[1]))

    assert (seen["overflow"], seen["requests"], seen["foreign"]) == (0, 0, 0)
    assert seen["smallest"] >= 12
    assert seen["scrolled"] > 0 and seen["label"] >= 0, "a wide table scrolls under its labels"
    assert len(seen["images"]) == 6 and all(scale > 0.95 for scale in seen["images"])
    assert seen["headings"] == [
        "Effects",
        "Learning curves",
        "Failures",
        "Each row's settings",
        "How to reproduce it",
    ]
    assert MARKUP in seen["text"] and "val_loss on citeseer" in seen["text"]
