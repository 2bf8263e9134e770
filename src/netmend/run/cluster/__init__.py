"""Block-wise work on a Dask cluster (the extra `dask`)."""
