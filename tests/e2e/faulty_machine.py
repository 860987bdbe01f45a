"""The disk and wall clock of one node, as the library in shim/ presents them."""

import ctypes
import mmap
import os
import random

from harness import BUILD
from rollback import roll_back

SHIM = BUILD.resolve() / "tests" / "libfault_shim.so"


class Faults(ctypes.Structure):
    """Set a field at any time. It takes effect at once, and outlasts restarts. 0 is off.

    fail_write, fail_sync  The Nth from now fails with EIO. The field counts down to 0.
    die_at_sync            The process is killed just before the Nth sync from now.
    skip_syncs             Syncs succeed and do nothing.
    disk_bytes             The disk's size. Growing past it is ENOSPC, and statvfs reports it.
    clock_offset_s         Added to CLOCK_REALTIME.
    """

    __slots__ = ()  # A misspelt fault is an error.
    _fields_ = [
        ("fail_write", ctypes.c_int64),
        ("fail_sync", ctypes.c_int64),
        ("die_at_sync", ctypes.c_int64),
        ("skip_syncs", ctypes.c_int64),
        ("disk_bytes", ctypes.c_int64),
        ("clock_offset_s", ctypes.c_int64),
    ]


class FaultyMachine:
    """Watches the directory `data`, for a process started with `environment()`.

    What is in it at first counts as synced. What a killed process left unsynced stays so for the
    next. The shim sees the C library's calls on descriptors, but not stdio, mmap or links.
    """

    def __init__(self, data):
        self.data = data.resolve()
        self._state = self.data.with_name(self.data.name + ".shim")
        self._state.mkdir()
        with (self._state / "control").open("w+b") as control:
            control.truncate(ctypes.sizeof(Faults))
            self.faults = Faults.from_buffer(mmap.mmap(control.fileno(), 0))

    def environment(self):
        assert SHIM.exists(), f"{SHIM} is not built"
        return {
            "LD_PRELOAD": str(SHIM),
            "CUTLOG_SHIM_DATA": str(self.data),
            "CUTLOG_SHIM_STATE": str(self._state),
            # The shim passes each call on to ASan, which need not come first.
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    def lose_power(self, seed=None):
        """Drops all that is unsynced or, given a seed, some of its sectors and directory changes.

        The process must have ended.
        """
        chance = random.Random(seed)
        share = 0 if seed is None else chance.choice([0.2, 0.5, 0.9])
        roll_back(self.data, self._state, lambda: chance.random() < share)
        self.sync_all()

    def sync_all(self):
        """Makes everything durable. Call it, with the process ended, before changing its files."""
        for path in self._state.glob("*.*"):
            path.unlink()
