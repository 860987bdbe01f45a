#pragma once

#include "base/error.h"
#include "wire/layout.h"

/* Runs `cutlog serve` for each node, says when the cluster is ready, and stops it on a signal.
 * False if it could not be started. */
bool supervise(const char *config_path, const struct layout *layout, struct error *error);
