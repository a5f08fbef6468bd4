"""Holds the documented command `python -m tqa_lib.text.pipeline`. Its code is in `qa.text`."""
