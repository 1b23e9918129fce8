"""Example plugins for gabor_ica_detector."""
