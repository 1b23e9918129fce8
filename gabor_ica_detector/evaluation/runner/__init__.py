"""Searching pictures, videos and bags as the node would, and writing what was found."""
