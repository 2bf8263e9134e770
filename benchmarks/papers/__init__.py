"""The experiments of the two papers, redone. docs/papers.md holds the results."""
