/* A typed, growable array that also serves as a queue: vector_shift is O(1).
 * All zero is empty. Growing moves the items. The macros evaluate the vector more than once. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        struct vector_space space;                                                                 \
    }

/* A borrowed view of items. */
#define SPAN(type)                                                                                 \
    struct {                                                                                       \
        type const *items;                                                                         \
        size_t count;                                                                              \
    }
#define SPAN_OF(v)                                                                                 \
    {                                                                                              \
        (v)->items, (v)->count                                                                     \
    }

struct vector_space {
    char *start, *end;
};

typedef VECTOR(uint8_t) byte_vector;
typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(uint64_t) u64_vector;

#define vector_item_size(v) sizeof(__typeof__(*(v)->items))

#define vector_reserve(v, extra)                                                                   \
    ((v)->items = (__typeof__((v)->items))vector_make_room(                                        \
         &(v)->space, (v)->items, (v)->count * vector_item_size(v), (extra)*vector_item_size(v)))

#define vector_push(v, ...) (vector_reserve(v, 1), (v)->items[(v)->count++] = (__VA_ARGS__))

#define vector_append(v, source, n)                                                                \
    (vector_reserve(v, n), vector_copy((v)->items + (v)->count, source, (n)*vector_item_size(v)),  \
     (v)->count += (n))

#define vector_insert(v, at, ...)                                                                  \
    (vector_reserve(v, 1),                                                                         \
     memmove((v)->items + (at) + 1, (v)->items + (at),                                             \
             ((v)->count++ - (at)) * vector_item_size(v)),                                         \
     (v)->items[at] = (__VA_ARGS__))

#define vector_remove(v, at)                                                                       \
    memmove((v)->items + (at), (v)->items + (at) + 1, (--(v)->count - (at)) * vector_item_size(v))

/* Drops the first item. */
#define vector_shift(v) ((v)->items++, (v)->count--)

/* Empties it, and keeps its memory. */
#define vector_clear(v) ((v)->items = (__typeof__((v)->items))(v)->space.start, (v)->count = 0)
#define vector_last(v) ((v)->items[(v)->count - 1])

#define vector_free(v) (free((v)->space.start), memset(v, 0, sizeof *(v)))

/* Visits a pointer to each item of a vector or span. */
#define vector_each(item, v)                                                                       \
    for (__typeof__(*(v)->items) *(item) = (v)->items; (item) && (item) < (v)->items + (v)->count; \
         (item)++)

/* The index of the first item for which `is_before` is false, or the count. `is_before` is an
 * expression of the pointer `item`, and holds for a prefix of the items. */
#define vector_search(v, item, is_before)                                                          \
    __extension__({                                                                                \
        size_t low_ = 0, high_ = (v)->count;                                                       \
        while (low_ < high_) {                                                                     \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            __typeof__((v)->items)(item) = (v)->items + middle_;                                   \
            if (is_before)                                                                         \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

__attribute__((returns_nonnull)) void *vector_grow(struct vector_space *space, void *items,
                                                   size_t used, size_t extra);

static inline void *vector_make_room(struct vector_space *space, void *items, size_t used,
                                     size_t extra)
{
    if (items && used + extra <= (size_t)(space->end - (char *)items))
        return items;
    return vector_grow(space, items, used, extra);
}

/* memcpy, for a source that may be NULL when it is empty. */
static inline void vector_copy(void *target, const void *source, size_t size)
{
    if (size > 0)
        memcpy(target, source, size);
}

static inline void append_bytes(byte_vector *bytes, const void *data, size_t size)
{
    vector_append(bytes, data, size);
}

/* With its NUL. */
static inline void append_string(byte_vector *bytes, const char *text)
{
    append_bytes(bytes, text, strlen(text) + 1);
}
