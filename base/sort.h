#pragma once

#include <stddef.h>
#include <stdint.h>

/* Sorts ascending, drops repeats, and returns how many are left. */
size_t sort_distinct(uint64_t *values, size_t count);
