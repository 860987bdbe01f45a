/* Numbers, strings and bytes laid end to end, with no alignment. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

static inline void put_u8(byte_vector *out, uint8_t value)
{
    vector_push(out, value);
}

static inline void put_u32(byte_vector *out, uint32_t value)
{
    append_bytes(out, &value, sizeof value);
}

static inline void put_u64(byte_vector *out, uint64_t value)
{
    append_bytes(out, &value, sizeof value);
}

/* NULL is put as the empty string. */
static inline void put_string(byte_vector *out, const char *text)
{
    append_string(out, text ? text : "");
}

static inline void put_sized(byte_vector *out, struct slice bytes)
{
    put_u32(out, (uint32_t)bytes.size);
    append_bytes(out, bytes.data, bytes.size);
}

static inline struct slice slice_of(const byte_vector *bytes)
{
    return slice_borrow(bytes->items, bytes->count);
}

/* Takes untrusted bytes apart. Past their end it gives zeros and empty strings, and is broken. */
struct fields {
    struct slice rest;
    bool is_broken;
};

static inline struct slice take_bytes(struct fields *fields, size_t size)
{
    if (size > fields->rest.size) {
        *fields = (struct fields){.is_broken = true};
        return (struct slice){0};
    }
    struct slice taken = slice_borrow(fields->rest.data, size);
    fields->rest = slice_part(fields->rest, size, fields->rest.size - size);
    return taken;
}

static inline uint64_t take_number(struct fields *fields, size_t size)
{
    uint64_t value = 0;
    struct slice bytes = take_bytes(fields, size);
    if (bytes.size > 0)
        memcpy(&value, bytes.data, size);
    return value;
}

static inline uint8_t take_u8(struct fields *fields)
{
    return (uint8_t)take_number(fields, sizeof(uint8_t));
}

static inline uint32_t take_u32(struct fields *fields)
{
    return (uint32_t)take_number(fields, sizeof(uint32_t));
}

static inline uint64_t take_u64(struct fields *fields)
{
    return take_number(fields, sizeof(uint64_t));
}

static inline const char *take_string(struct fields *fields)
{
    size_t length =
        fields->rest.size ? strnlen((const char *)fields->rest.data, fields->rest.size) : 0;
    struct slice text = take_bytes(fields, length + 1);
    return text.size ? (const char *)text.data : "";
}

static inline struct slice take_sized(struct fields *fields)
{
    return take_bytes(fields, take_u32(fields));
}

/* Has it all been taken, and no more? */
static inline bool fields_are_spent(const struct fields *fields)
{
    return !fields->is_broken && fields->rest.size == 0;
}
