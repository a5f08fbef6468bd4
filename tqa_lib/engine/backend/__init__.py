"""Where a job runs: Ray, placement, the job's own process, and transfer between machines."""
