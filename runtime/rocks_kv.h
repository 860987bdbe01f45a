#pragma once

#include "runtime/kv.h"

/* Opens or creates a RocksDB database. Returns NULL on failure. */
struct kv *rocks_kv_open(const char *path, struct error *error);
void rocks_kv_close(struct kv *kv);
