"""The default method: propose by colour, classify by shape, verify against a taught view."""
