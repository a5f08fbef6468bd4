"""`python -m tqa_lib.reader NAME...` fetches Hugging Face models ahead of time."""

import sys

from tqa_lib.reader.pretrained import fetch

for name in sys.argv[1:]:
    print(fetch(name))
