"""The players of matches: who meets whom, what they see, and how they decide."""
