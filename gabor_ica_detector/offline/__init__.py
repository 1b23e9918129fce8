"""Running the detector over pictures, videos and bags as the node would, and writing results."""
