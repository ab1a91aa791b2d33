"""Analyses: plain functions from tables to tables."""
