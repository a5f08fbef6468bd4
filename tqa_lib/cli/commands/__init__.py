"""The platform's `tqa` commands, one file each."""
