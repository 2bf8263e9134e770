"""Fit a CP model and save its factors. Example: netmend decompose traffic.csv -o model.npz"""

import argparse
import json
from typing import TYPE_CHECKING, Any

from netmend.cli import options
from netmend.errors import NetmendError

if TYPE_CHECKING:
    from netmend.models.cp.driver import Fit

SETTINGS = ("rank", "ridge", "smooth", "nonnegative", "solver", "max_sweeps", "tol", "seed")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser, "the model: an .npz of each mode's factor and labels")
    parser.add_argument("--json", action="store_true", help="print the settings as JSON")
    add = parser.add_argument_group("the model").add_argument
    add("--rank", type=int, help="the number of components (chosen)")
    add("--loss", choices=("expectile", "poisson"), default="expectile", help="(expectile)")
    add("--expectile", type=float, metavar="W", help="an underestimate's weight (0.5)")
    add("--ridge", type=float, help="the penalty on the factors' size (chosen)")
    add("--smooth", type=float, help="the penalty on change from slot to slot (chosen)")
    add("--signed", dest="nonnegative", action="store_const", const=False, help="free the signs")
    add("--solver", choices=("newton", "multiplicative"), default="newton", help="(newton)")
    add("--max-sweeps", type=int, default=200, metavar="N", help="stop after this many (200)")
    add("--tol", type=float, help="stop when a sweep gains less (0.0005; 0.0001 if none is chosen)")
    add("--seed", type=int, default=0, help="the random seed (0)")
    options.add_resources(parser)
    options.add_input(parser)


def run(args: argparse.Namespace) -> None:
    from netmend.api.decompose import decompose
    from netmend.cli.terminal import say
    from netmend.models.cp.losses import Expectile, Poisson
    from netmend.sinks.write import check_target
    from netmend.sources.files.paths import expand

    if not (args.output or "").lower().endswith(".npz"):
        raise NetmendError("a model is saved as an .npz file; name one, as in -o model.npz")
    check_target(args.output, expand(args.input), args.overwrite)
    if args.loss == "poisson" and args.expectile is not None:
        raise NetmendError("the Poisson loss has no weight; leave out --expectile or --loss")
    weight = 0.5 if args.expectile is None else args.expectile
    loss = Poisson() if args.loss == "poisson" else Expectile(weight)
    settings = {name: getattr(args, name) for name in SETTINGS}
    settings |= options.resource_options(args)
    fit = decompose(args.input, loss=loss, **settings, **options.reading_options(args))
    fit.model.save(args.output)
    facts = _facts(fit) | {"loss": repr(loss), "solver": args.solver}
    if args.json:
        print(json.dumps(facts, indent=2))
    if not args.quiet:
        say(_describe(facts, args))


def _facts(fit: "Fit") -> dict[str, Any]:
    return {
        "modes": {name: len(own) for name, own in vars(fit.model)["labels"].items()},
        "rank": fit.rank,
        "ridge": fit.ridge,
        "smooth": fit.smooth,
        "corrupt": fit.corrupt.tolist(),
        "sweeps": len(fit.history),
        "objective": fit.history[-1],
        "stop": fit.stop.value,
    }


def _describe(facts: dict[str, Any], args: argparse.Namespace) -> str:
    modes = " × ".join(f"{name} ({length:,})" for name, length in facts["modes"].items())
    settings = ", ".join(
        f"{name} {facts[name]:.4g}{' (chosen)' if getattr(args, name) is None else ''}"
        for name in ("rank", "ridge", "smooth")
    )
    return (
        f"Fitted {modes} with the loss {facts['loss']} and the {facts['solver']} solver.\n"
        f"Settings: {settings}.\n"
        f"Stopped after {facts['sweeps']} sweeps at an objective of {facts['objective']:.6g}; "
        f"{facts['stop'].replace('max_sweeps', '--max-sweeps')}."
    )
