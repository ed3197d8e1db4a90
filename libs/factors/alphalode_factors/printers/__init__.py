"""Printers from a graph to source text in each dialect."""
