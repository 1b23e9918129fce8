"""Vicente et al., "Robust Object Detection in Complex Backgrounds using ICA Compression"."""
