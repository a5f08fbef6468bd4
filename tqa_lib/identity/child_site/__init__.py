"""Put on the `PYTHONPATH` of a job's child processes, so that they are observed too."""
