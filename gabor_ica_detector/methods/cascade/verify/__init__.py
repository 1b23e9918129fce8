"""Verification: align each candidate with its nearest taught views, and score the agreement."""
