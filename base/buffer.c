#include "base/buffer.h"

#include "base/check.h"
#include "base/memory.h"

struct slice slice_adopt(void *memory, size_t size)
{
    struct buffer *buffer = reallocate(NULL, sizeof *buffer);
    *buffer = (struct buffer){.references = 1, .data = memory};
    return (struct slice){memory, size, buffer};
}

struct slice slice_take(byte_vector *bytes)
{
    CHECK((char *)bytes->items == bytes->space.start);
    struct slice slice = slice_adopt(bytes->items, bytes->count);
    *bytes = (byte_vector){0};
    return slice;
}

struct slice slice_keep(struct slice slice)
{
    if (slice.owner) {
        slice.owner->references++;
        return slice;
    }
    void *copy = reallocate(NULL, slice.size);
    vector_copy(copy, slice.data, slice.size);
    return slice_adopt(copy, slice.size);
}

void slice_release(struct slice *slice)
{
    if (slice->owner && --slice->owner->references == 0) {
        free(slice->owner->data);
        free(slice->owner);
    }
    *slice = (struct slice){0};
}
