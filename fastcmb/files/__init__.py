"""Read and write data files in batches."""
