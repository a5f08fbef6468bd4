"""The numbers of a table: means, intervals, comparisons and verdicts."""
