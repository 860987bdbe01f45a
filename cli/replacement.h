/* Output that takes a file's place whole or not at all: a draft beside it, renamed at the end.
 * A device, a pipe or a descriptor is written directly. Calls that return false have said why. */
#pragma once

#include <stdbool.h>

struct replacement {
    int fd;
    char *path, *draft; /* The draft is NULL if there is none. */
};

/* One at a time. End it even if this fails. */
bool replacement_begin(struct replacement *replacement, const char *path);

/* Empties the draft for another try. False, silently, if the output cannot be taken back. */
bool replacement_restart(const struct replacement *replacement);

/* Returns whether the file has been replaced, which it is only if `is_whole`. */
bool replacement_end(struct replacement *replacement, bool is_whole);
