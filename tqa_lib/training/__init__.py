"""The one epoch loop, with checkpoints, devices and seeding."""
