"""The places that runs are written to, behind one interface."""
