"""Selective question answering with a bound on the error rate."""
