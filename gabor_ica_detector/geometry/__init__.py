"""Boxes, ellipses, plane transforms and non-maximum suppression."""
