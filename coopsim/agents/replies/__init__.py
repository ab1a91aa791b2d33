"""Reading what a language model wrote."""
