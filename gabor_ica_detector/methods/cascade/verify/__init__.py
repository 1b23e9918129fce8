"""Stage 4: align each survivor with its nearest taught views, and weigh how well they agree."""
