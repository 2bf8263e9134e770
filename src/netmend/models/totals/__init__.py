"""Known sums of series, such as SNMP totals and link loads, which correct a fill's gaps."""
