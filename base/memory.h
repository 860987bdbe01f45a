/* Allocation that never returns NULL. Every queue is bounded, so running out is fatal. */
#pragma once

#include "base/macros.h"

#define NEW(type) ((type *)allocate_zeroed(1, sizeof(type)))

__attribute__((returns_nonnull)) void *allocate_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *allocate_aligned(size_t alignment, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t size);
__attribute__((returns_nonnull)) char *copy_string(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *format_string(const char *format, ...);
