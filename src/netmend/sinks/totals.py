"""What the totals did for a fill, in words."""

import math
from collections.abc import Mapping

from netmend.models.result import Method
from netmend.models.totals.effect import Agreement, MethodWithTotals, TotalsEffect

MOST_NAMED = 8


def totals_lines(method: Method) -> list[str]:
    if not isinstance(method, MethodWithTotals):
        return []
    effect, lines = method.totals, []
    without = [f"{effect.without.l1:.1%}"] if effect.without and effect.used else []
    if effect.unseen_without is not None:
        without.append(f"{effect.unseen_without:.0%} in series never measured")
    if without:
        lines.append(f"Without the totals, the expected error would be {', and '.join(without)}.")
    for lag in sorted({agreement.lag for agreement in effect.agreements} - {0}):
        count = sum(agreement.lag == lag for agreement in effect.agreements)
        lines.append(
            f"{count:,} of the totals are stamped {abs(lag)} slot{'s' * (abs(lag) > 1)} "
            f"{'later' if lag > 0 else 'earlier'} than the data, which was allowed for."
        )
    return lines


def totals_warnings(methods: Mapping[str, Method]) -> list[str]:
    """`methods` go by value column."""
    return [
        f"in {name!r}, {warning}" if len(methods) > 1 else warning
        for name, method in methods.items()
        if isinstance(method, MethodWithTotals)
        for warning in _warnings(method.totals)
    ]


def _warnings(effect: TotalsEffect) -> list[str]:
    warnings = []
    if odd := effect.disagreeing:
        more = f"; and {len(odd) - MOST_NAMED:,} more" if len(odd) > MOST_NAMED else ""
        warnings.append(
            f"{len(odd):,} of {len(effect.agreements):,} totals disagree{'s' * (len(odd) == 1)} "
            f"with the measured cells: {'; '.join(map(_complaint, odd[:MOST_NAMED]))}{more}"
        )
    if not effect.used:
        warnings.append("the totals were of no help, and were set aside")
    return warnings


def _complaint(agreement: Agreement) -> str:
    if math.isnan(agreement.gain):
        return f"{agreement.name!r} does not follow its series at all"
    ratio = agreement.gain / agreement.usual_gain
    parts = [f"is off by {agreement.difference:.0%}"] * agreement.erratic
    parts += [f"reads {ratio:.3g} times what the others imply"] * agreement.odd_gain
    return f"{agreement.name!r} {' and '.join(parts)}"
