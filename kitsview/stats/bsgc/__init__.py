"""The Bayesian spatial Gaussian process classifier (BSGC) of whole co-occurrence matrices."""
