"""Per-example outcomes in; statistics, tables and figures out. Knows no model."""
