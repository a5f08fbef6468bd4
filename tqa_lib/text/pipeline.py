"""`python -m tqa_lib.text.pipeline NAME...` fetches spaCy pipelines and prints their folders."""

import sys

from tqa_lib.base.errors import InputError
from tqa_lib.base.progress import console
from tqa_lib.qa.text.pipeline import find_pipeline

if __name__ == "__main__":
    try:
        for argument in sys.argv[1:]:
            print(find_pipeline(argument))
    except InputError as error:
        console.print(f"error: {error}")
        sys.exit(2)
