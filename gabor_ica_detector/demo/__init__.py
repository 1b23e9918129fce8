"""Parts and camera frames that the package draws itself, for the demo and the tests."""
