/* Reads a range of the log as any client would, packs it into an extent, and sends that to its
 * holders. A rewrite is the same thing for a range that is already in extents. The task is its
 * claim, and the commit its checkpoint. */
#pragma once

#include "extent_server/duty.h"

struct archiver;

/* It does this node's tasks of one kind, and seals an extent early once it has `extent_bytes`. */
struct archiver *archiver_create(struct extent_server *server, enum task_kind kind,
                                 uint64_t extent_bytes);
void archiver_destroy(struct archiver *archiver);
void archiver_advance(struct archiver *archiver);
