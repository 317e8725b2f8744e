"""Tests of `mrec send` and `mrec recv`, and what they share with the benchmark."""
