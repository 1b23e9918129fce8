"""Measuring a library: against labelled pictures, and against a recorded run."""
