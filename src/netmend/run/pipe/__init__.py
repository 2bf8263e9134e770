"""`netmend stream` as a library: rows of text in, filled rows out."""
