/* An error is a code for programs and a sentence for people. */
#pragma once

#include <stdbool.h>

/* The values travel on the wire, and are those of libcutlog's cutlog_status. */
enum error_code {
    ERROR_NONE,
    ERROR_INVALID,     /* The request is wrong, and would be wrong again. */
    ERROR_UNAVAILABLE, /* It could not be done now, and nothing was changed. */
    ERROR_UNKNOWN,     /* It may or may not have taken effect. */
    ERROR_TRIMMED,
    ERROR_DAMAGED,
    ERROR_NOT_FOUND,
    ERROR_FULL,     /* Too many of the disks are. */
    ERROR_CONFLICT, /* A claim, a hold or a snapshot stands in the way. */
    ERROR_ARCHIVED, /* Only on the wire: the reader is to go on in the extents. */
};

struct error {
    enum error_code code;
    char message[640];
};

__attribute__((format(printf, 3, 4))) void error_set(struct error *error, enum error_code code,
                                                     const char *format, ...);

/* Sets the error and yields false: `return FAIL(error, code, ...)`. */
#define FAIL(...) (error_set(__VA_ARGS__), false)
