/* Shared, immutable bytes, so that one batch goes to disk, peers and readers without copies.
 * Reference counts are not atomic: a buffer belongs to one state machine at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

struct buffer {
    size_t references;
    uint8_t *data;
};

/* Some bytes. With no owner they are borrowed, and last only for the call that passes them. */
struct slice {
    const uint8_t *data;
    size_t size;
    struct buffer *owner;
};

static inline struct slice slice_borrow(const void *data, size_t size)
{
    return (struct slice){(const uint8_t *)data, size, NULL};
}

static inline struct slice slice_part(struct slice whole, size_t offset, size_t size)
{
    return (struct slice){size ? whole.data + offset : whole.data, size, whole.owner};
}

/* Takes over memory from malloc. */
struct slice slice_adopt(void *memory, size_t size);

/* Takes over the bytes of a vector that was never shifted, and leaves it empty. */
struct slice slice_take(byte_vector *bytes);

/* Returns the same bytes with a reference of their own, copying them if they were borrowed. */
struct slice slice_keep(struct slice slice);

/* Gives up a kept, taken or adopted slice, and empties it. */
void slice_release(struct slice *slice);
