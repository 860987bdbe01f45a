/* A log for each inode of how to take back what is not synced, which rollback.py reads.
 *
 * An entry is complete before its change starts, so a kill at any instant leaves at worst an entry
 * for a change that was not made, or was made in part. Hold the inode's lock from the entry to the
 * end of the change, and from the start of a sync to `undo_retire`. */
#pragma once

#include <sys/types.h>

void undo_lock(ino_t inode);
void undo_unlock(ino_t inode);

/* Before a change to these bytes of a file, or to its size. */
void undo_save_bytes(int file, off_t offset, off_t size);

/* Before `from` becomes `to` in a directory. "" is no name: a creation, or a removal. */
void undo_save_names(int directory, const char *from, const char *to);

void undo_retire(ino_t inode);
