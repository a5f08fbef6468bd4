"""Where the `tqa` script of an earlier install looks for the command. Nothing else imports it."""

from tqa_lib.app import main

__all__ = ["main"]
