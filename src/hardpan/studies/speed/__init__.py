"""Throughput, start-up time and memory, beside peers that are measured in the same run."""
