"""f-GCN with SSOC."""
