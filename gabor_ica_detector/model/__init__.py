"""The data that every layer shares: detections, views, settings and errors."""
