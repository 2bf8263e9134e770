import re

import numpy as np
import polars as pl

from benchmarks import scale
from benchmarks.scale_tools import mesh_slots, write_mesh


def figures(pattern, text):
    return [float(figure.replace(",", "")) for figure in re.search(pattern, text).groups()]


def test_the_files_hold_the_mesh(tmp_path):
    rows, mesh = write_mesh(tmp_path / "mesh", 9, 50, 0.2), mesh_slots(9, 0, 50, 0.2)
    table = pl.read_parquet(tmp_path / "mesh").filter(origin="node2", destination="node7")
    assert rows == np.isfinite(mesh).sum() and 0.17 < rows / mesh.size < 0.23
    assert table["rtt"].to_list() == mesh[2, 7][np.isfinite(mesh[2, 7])].tolist()


def test_blocks_are_cut_and_fill_about_as_well_as_one_piece(capsys):
    scale.main(["--quick", "blocks", "--shares", "0.5"])
    count, l2, l1 = figures(r"room  50%, (\d+) blocks: (\S+)  (\S+)", capsys.readouterr().out)
    assert count > 1 and 0.9 < l2 < 1.1 and 0.9 < l1 < 1.1


def test_the_fill_is_of_the_stated_cells_and_within_its_budget(capsys):
    scale.main(["--quick", "fill"])
    printed = capsys.readouterr().out
    nodes, slots, rows, cells = figures(r"x (\d+) x (\S+), (\S+) rows in, (\S+) out", printed)
    peak, cost = figures(r"peak (\S+) GB, .* \((\d+) ns of CPU", printed)
    assert cells == nodes**2 * slots and 0.09 < rows / cells < 0.11
    assert 0.05 < peak < 4 and cost > 0
