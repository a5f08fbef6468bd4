"""A pretrained reader."""
