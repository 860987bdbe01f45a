#pragma once

#include "runtime/kv.h"

/* Opens or creates a RocksDB database, which lasts as long as the process. Returns NULL on failure.
 */
struct kv *rocks_kv_open(const char *path, struct error *error);
