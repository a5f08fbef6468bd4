import importlib.util

import pytest

from tests.hub_models import FLAN
from tqa_lib import open_tqa

if importlib.util.find_spec("transformers") is None:
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def textbook():
    return open_tqa(None, None)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A folder with an untrained one-layer T5, for tests in which it need know nothing."""
    import torch
    import transformers

    from tqa_lib.reader.pretrained import load_tokenizer

    folder = tmp_path_factory.mktemp("tiny-t5")
    torch.manual_seed(0)
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(decoder_start_token_id=0, **shape)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    load_tokenizer(FLAN).save_pretrained(folder)
    return folder
