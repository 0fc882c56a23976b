"""Partitions of rows, the number of clusters, and whether there are any."""
