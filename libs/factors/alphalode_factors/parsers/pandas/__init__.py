"""Compiles a pandas function without executing it: a bounded abstract interpreter whose Series hold graphs."""
