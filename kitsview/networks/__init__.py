"""Neural networks on images. Only this package imports PyTorch, which is an optional extra."""
