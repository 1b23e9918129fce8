"""Alterson and Spetsakis, "An Adaptive-Sampling Algorithm for Object Representation"."""
