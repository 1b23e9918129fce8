"""Perceptrons and their optimiser, nearest neighbours, calibration and the merit figure."""
