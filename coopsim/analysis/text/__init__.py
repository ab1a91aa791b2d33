"""What agents say: their words, their themes and their language."""
