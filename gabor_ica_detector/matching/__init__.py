"""The numerical parts that the methods share."""
