"""The Hugging Face models that the tests need. `python -m tests.hub_models` fetches them."""

from dataclasses import astuple

from tqa_lib.gennet.pretrained.config import Models
from tqa_lib.reader.pretrained import fetch

FLAN = "google/flan-t5-small@0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"  # without a commit, as users also name models

if __name__ == "__main__":
    for name in (FLAN, MINILM, *astuple(Models())):
        print(fetch(name))
