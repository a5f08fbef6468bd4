"""Looking after a workspace: its status and logs, merging another into it, and freeing space."""
