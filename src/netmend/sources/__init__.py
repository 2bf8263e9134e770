"""Whatever users pass as data, as samples, with the way back to its own form."""
