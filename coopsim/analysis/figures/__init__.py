"""Figures, as functions from tables to matplotlib figures. None of them touches pyplot."""
