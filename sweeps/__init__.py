"""The studies that ship with the package, one script each."""
