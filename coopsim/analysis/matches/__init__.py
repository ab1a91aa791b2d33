"""Analyses of repeated and asymmetric games."""
