/* Data that a command takes whole. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

/* Takes `argument` if it is not NULL, or else the file, or else standard input. `what` names it in
 * the message for more than `limit` bytes. False after printing why. Free `data` either way. */
bool take_input(const char *argument, const char *path, const char *what, size_t limit,
                byte_vector *data);
