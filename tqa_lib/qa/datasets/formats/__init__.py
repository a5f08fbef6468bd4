"""One reader for each file format, and the checks of JSON values that they share."""
