#pragma once

#include "runtime/kv.h"

/* These open or create a RocksDB database, and return NULL on failure. One that proves corrupt is
 * discarded, so it must hold nothing that cannot be rebuilt. */

/* Small, for keys that mostly come in order. */
struct kv *rocks_kv_open(const char *path, struct error *error);
/* For any amount of keys in any order, within about this much memory. It starts frugal. */
struct kv *rocks_kv_open_large(const char *path, size_t memory, struct error *error);
