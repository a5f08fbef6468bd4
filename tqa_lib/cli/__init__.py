"""The platform's `tqa` commands, and the flags that every sweep script takes."""
