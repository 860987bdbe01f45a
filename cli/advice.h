/* Commands that we print for the operator to paste into a shell. The caller frees each. */
#pragma once

#include "wire/layout.h"

/* Runs the node in `directory`. `config` may be NULL. */
char *advise_serve(const char *program, const char *config, const char *directory, uint32_t number);

/* Replaces a node that has lost its data. The layout gives the URL, and may be empty. */
char *advise_replace(const struct layout *layout, uint32_t number, const char *directory);
