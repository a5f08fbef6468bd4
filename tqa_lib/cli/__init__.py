"""The `tqa` command and the flags that every sweep script takes."""
