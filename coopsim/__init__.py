"""A Mesa laboratory for cooperation among language-model agents."""
