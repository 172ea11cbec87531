"""A run's outcomes, packed in pages and kept on disk, so that each trace is analysed once."""
