"""Running configs, and the folders that hold the results."""
