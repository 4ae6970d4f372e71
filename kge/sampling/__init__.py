"""Training batches, negative samples and subsampling weights."""
