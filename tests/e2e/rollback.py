"""Takes back what was not synced, from the undo logs that shim/undo.c leaves."""

import os
import shutil
import struct

SECTOR = 512
LOG_HEADER = struct.Struct("q")
BYTES_ENTRY = struct.Struct("4q")
NAMES_ENTRY = struct.Struct("2Q256s256s")

# RocksDB points CURRENT at a new manifest with no sync of the directory in between. It relies on
# the order that journalling file systems keep.
ORDERED_DIRECTORIES = {"index"}


def roll_back(directory, state, keep):
    """Undoes every unsynced change under `directory`, then redoes those for which `keep()`."""
    _roll_back_names(directory, state, keep)
    for path in sorted(directory.iterdir()):
        (roll_back if path.is_dir() else _roll_back_bytes)(path, state, keep)


def _log_of(path, state):
    file = state / f"{path.stat().st_ino}.undo"
    log = file.read_bytes() if file.exists() else b""
    return log and log[LOG_HEADER.size : LOG_HEADER.unpack_from(log)[0]]


def _byte_entries(log):
    at = 0
    while at < len(log):
        offset, size, file_size, saved = BYTES_ENTRY.unpack_from(log, at)
        at += BYTES_ENTRY.size + saved
        yield offset, size, file_size, log[at - saved : at]


def _roll_back_bytes(path, state, keep):
    changes = []
    with path.open("r+b", buffering=0) as opened:
        file = opened.fileno()
        for offset, size, old_size, old in reversed(list(_byte_entries(_log_of(path, state)))):
            new_size = os.fstat(file).st_size
            # A sector reaches the disk whole, with all that was written to it before.
            start, end = offset // SECTOR * SECTOR, min(offset + size, new_size)
            new = os.pread(file, end + -end % SECTOR - start, start) if end > offset else b""
            changes.append((start, new, old_size, new_size))
            os.ftruncate(file, old_size)
            os.pwrite(file, old, offset)
        for start, new, old_size, new_size in reversed(changes):
            if new_size != old_size and keep():
                os.ftruncate(file, new_size)
            for at in range(0, len(new), SECTOR):
                if keep():
                    os.pwrite(file, new[at : at + SECTOR], start + at)


def _undo_names(names, log):
    """Returns the changes, oldest first, each as the inodes of its names before and after."""
    changes = []
    for source_inode, target_inode, *pair in reversed(list(NAMES_ENTRY.iter_unpack(log))):
        source, target = (os.fsdecode(name.rstrip(b"\0")) for name in pair)
        before = {source: source_inode, target: target_inode}
        before.pop("", None)
        after = {name: names.get(name, 0) for name in before}
        # They are equal if the call failed, or the kill came first.
        if after != before:
            changes.append((before, after))
            names.update(before)
    return changes[::-1]


def _roll_back_names(directory, state, keep):
    present = {path.name: path.stat().st_ino for path in directory.iterdir()}
    names = dict(present)
    for before, after in _undo_names(names, _log_of(directory, state)):
        # A change cannot outlive an earlier one to the same name.
        if keep() and all(names[name] == inode for name, inode in before.items()):
            names.update(after)
        elif directory.name in ORDERED_DIRECTORIES:
            break

    for name, inode in names.items():
        path = directory / name
        if inode == present.get(name, 0):
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
        # Whatever was renamed or removed has been pinned.
        if inode:
            path.hardlink_to(state / f"{inode}.pin")
