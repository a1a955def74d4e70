"""The result files that benchmarks write beside their logs."""
