#pragma once

#include "base/error.h"

/* Reads a configuration file as text on whose lines libconfuse and its author will agree.
 * The caller frees it. NULL on failure. */
char *config_source_read(const char *path, struct error *error);
