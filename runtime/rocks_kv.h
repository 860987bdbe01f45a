#pragma once

#include "runtime/kv.h"

/* Opens or creates a RocksDB database, which lasts as long as the process. Returns NULL on failure.
 * One that proves corrupt is discarded, so it must hold nothing that cannot be rebuilt. */
struct kv *rocks_kv_open(const char *path, struct error *error);
