"""The `gabor-ica` command: one module for each of its commands."""
