/* A disk of `control->disk_bytes` that holds only the data directory. A file takes its size,
 * rounded up to a block, for as long as it has a name. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* May the file grow to `end`? Either way, call `quota_release` once it has, or has not. */
bool quota_claim(int file, off_t end);
void quota_release(void);
