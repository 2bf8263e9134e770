"""Correct a fill by its totals, after the models and before the finishing step."""

from dataclasses import replace

from netmend.models.batch.recover import Recovery
from netmend.models.error_table import ErrorTable
from netmend.models.result import HeldOut, Method
from netmend.models.settings import Settings
from netmend.models.totals.excerpts import Passage, excerpt_of
from netmend.models.totals.learn import learn_totals
from netmend.models.totals.prior import FillTraits
from netmend.models.totals.sums import Sums


def with_totals(recovery: Recovery, sums: Sums, settings: Settings) -> Recovery:
    """For one value column that is all in memory."""
    estimate, method, errors = recovery.estimate, recovery.method, recovery.errors
    traits = traits_of(settings, method, errors, recovery.held_out)
    whole = Passage.of(traits.prior(estimate, 0), sums.members)
    excerpt = excerpt_of(estimate, whole, sums.members, recovery.held_out, traits)
    correction, method, errors, readings = learn_totals([excerpt], sums, traits, method, errors)
    estimate = correction(estimate, whole, readings)
    return replace(recovery, estimate=estimate, method=method, errors=errors)


def traits_of(settings: Settings, method: Method, errors: ErrorTable, trial: HeldOut) -> FillTraits:
    return FillTraits.of(replace(settings, period=method.period), errors.floor < 0, trial)
