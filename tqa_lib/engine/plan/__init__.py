"""From rows and configs to jobs: which are reused, and in what order the others run."""
