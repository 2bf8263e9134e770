"""Values written with a unit, as Grafana exports them: `3 Mb/s`, `512 kb/s`, `12 ms`."""

import polars as pl

from netmend.errors import NetmendError
from netmend.parsing.columns import locate

_WITH_UNIT = r"^([-+]?[\d.,]*\d)\s*([A-Za-zµμ%][A-Za-z/]*)$"
_SI = {"": 0, "k": 3, "K": 3, "M": 6, "G": 9, "T": 12}
_BINARY = {"": 0, "Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40}
_RATES = dict.fromkeys(("b/s", "bit/s", "bits/s", "bps"), "bit/s") | {"p/s": "p/s", "pps": "p/s"}

# Each unit's base, and its size in that base as a power of ten and a power of two.
# kB and MB are left out: tools differ on whether they count in 1,000s or 1,024s.
_UNITS = {p + unit: (base, ten, 0) for p, ten in _SI.items() for unit, base in _RATES.items()}
_UNITS |= {p + unit: (unit, 0, two) for p, two in _BINARY.items() for unit in ("B", "B/s")}
_UNITS |= {unit: ("ms", ten, 0) for unit, ten in {"ns": -6, "ms": 0, "s": 3}.items()}
_UNITS |= dict.fromkeys(("us", "µs", "μs"), ("ms", -3, 0)) | {"%": ("%", 0, 0)}
_AMBIGUOUS = r"^[kKMGT]B(/s|ps)?$"


def split_units(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's number, and its unit or null. Text that ends in no unit is left whole."""
    numbers, units = text.str.extract_groups(_WITH_UNIT).struct.unnest()
    known = (units.is_in(list(_UNITS)) | units.str.contains(_AMBIGUOUS)).fill_null(False)
    return numbers.zip_with(known, text).alias(text.name), units.set(~known, None)


def in_base_units(table: pl.DataFrame, digits: pl.Series, units: pl.Series) -> pl.Series:
    """Plain `digits` as floats in the base of their `units`, which must all have the same one."""
    bases, tens, twos = (
        units.replace_strict({unit: size[n] for unit, size in _UNITS.items()}, default=None)
        for n in range(3)
    )
    unclear = bases.is_null() | (bases != bases.forward_fill().shift()).fill_null(False)
    if (bad := unclear & (digits.cast(pl.Float64, strict=False) != 0)).any():
        row = bad.arg_true()[0]
        raise NetmendError(
            f"{locate(table, row)}: the unit of {table[digits.name][row]!r} in column "
            f"{digits.name!r} is ambiguous, or unlike the others; export plain numbers (in "
            "Grafana, turn off Formatted data)"
        )
    # With the exponent in the text, 1.1 M is exactly 1,100,000.
    scaled = (digits + "e" + tens.fill_null(0).cast(pl.String)).cast(pl.Float64, strict=False)
    return scaled * 2.0 ** twos.fill_null(0)
