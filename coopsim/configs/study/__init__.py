"""A study: the runs that a config's sweep, conditions and trials make."""
