"""Looking after a workspace: its status and logs, merging, freeing space, and checking machines."""
