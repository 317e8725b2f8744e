"""What the tests and the benchmarks share: builds, the judges, and a resident recorder."""
