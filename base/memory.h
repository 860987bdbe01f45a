/* Allocation that never returns NULL. Every queue is bounded, so running out is fatal. */
#pragma once

#include <stddef.h>
#include <sys/param.h>

#define NEW(type) ((type *)allocate_zeroed(1, sizeof(type)))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

__attribute__((returns_nonnull)) void *allocate_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *allocate_aligned(size_t alignment, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t size);
__attribute__((returns_nonnull)) char *copy_string(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *format_string(const char *format, ...);

static inline size_t round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}
