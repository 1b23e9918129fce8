"""Fitting the cascade: sample points, hard-negative mining, training and score calibration."""
