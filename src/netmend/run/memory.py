"""Fill a data set as one chunk."""

from dataclasses import replace

import numpy as np

from netmend.errors import NetmendError
from netmend.models.batch.recover import recover_columns
from netmend.run.order import Order, Outcome, honest
from netmend.slots.dataset import Dataset
from netmend.slots.lifespans import living
from netmend.slots.shown import Shown
from netmend.slots.window import lengthened, within


def fill_dataset(dataset: Dataset, order: Order) -> Outcome:
    first, stop, ranked = order.window(dataset)
    if added := max(stop - len(dataset.time.labels), 0):
        dataset = lengthened(dataset, stop)
    sums, notes = order.totals(dataset, added) if order.totals else ({}, ())
    settings, finishing = order.on(dataset.time)
    measures, fit_to_rank = dict(dataset.measures), settings.expectile == 0.5
    for name, measure in dataset.measures.items():
        if len(measures) > 1 and np.isnan(measure.values).all():
            raise NetmendError(f"column {name!r} has no measured value; leave it out with --values")
        measures[name] = measure = replace(measure, shown=Shown.of(measure.values, name))
        if measure.lifespans is not None:
            lives = sums[name].lengthened(measure.lifespans) if name in sums else measure.lifespans
            lifespans = finishing.lifespans(dataset, lives)
            fit_to_rank &= finishing.fits_a_bill(dataset, lives)
            if not np.array_equal(lifespans, measure.lifespans):
                measures[name] = living(measure, lifespans)
    chunk = finishing.prepare(replace(dataset, measures=measures, notes=dataset.notes + notes))
    columns, inactive = zip(*((m.values, m.inactive) for m in chunk.measures.values()), strict=True)
    recoveries = dict(
        zip(measures, recover_columns(columns, chunk.coords, settings, inactive), strict=True)
    )
    for name in sums:
        from netmend.run.totals import with_totals

        recoveries[name] = with_totals(recoveries[name], sums[name], settings)
    estimates = {name: own.estimate for name, own in recoveries.items()}
    methods, warnings = honest(chunk, {name: own.method for name, own in recoveries.items()})
    chunk = replace(chunk, warnings=chunk.warnings + warnings)
    errors = {name: own.errors for name, own in recoveries.items()}
    del recoveries
    mended = unsummed = within(finishing.finish(chunk, estimates), first, stop)
    if (sum_by := finishing.sum_by) is not None and not finishing.apart:
        unsummed = within(replace(finishing, apart=True).finish(chunk, estimates), first, stop)
    return Outcome(
        mended, settings, methods, errors, ranked - first, fit_to_rank, dataset, unsummed, sum_by
    )
