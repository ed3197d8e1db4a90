"""Collects the data of a report. The evaluator profiles the factors only on days that were already accessed."""
