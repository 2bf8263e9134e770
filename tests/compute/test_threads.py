"""The limit on BLAS, seen from a fresh process, since it is the whole process's."""

import subprocess
import sys

import pytest

# Prints BLAS's thread count at each point. The caller that enters first also leaves first.
OVERLAP = """
import sys
from threading import Event, Thread

import numpy
from threadpoolctl import threadpool_info, threadpool_limits

from netmend.compute.threads import serial_blas

inside, may_leave, left, may_end = Event(), Event(), Event(), Event()

def show():
    print(*{own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"})

def first_caller():
    with serial_blas():
        inside.set()
        may_leave.wait()
    left.set()
    may_end.wait()

# On a thread that ends, since threadpoolctl lets no other change a living thread's limit.
(setter := Thread(target=threadpool_limits, args=(3, "blas"))).start()
setter.join()
show()
(first := Thread(target=first_caller, daemon=True)).start()
inside.wait()
show()
with serial_blas():
    may_leave.set()
    left.wait()
    if sys.argv[1] == "ends":
        may_end.set()
        first.join()
    show()
show()
"""


@pytest.mark.parametrize("first_thread", ["ends", "lives on"])
def test_blas_is_serial_until_the_last_of_overlapping_callers_leaves(first_thread):
    command = [sys.executable, "-c", OVERLAP, first_thread]
    before, first_alone, last_alone, after = subprocess.check_output(command, timeout=60).split()
    assert (before, first_alone, last_alone, after) == (b"3", b"1", b"1", b"3")
