#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"

static void *granted(void *memory)
{
    CHECK(memory && "out of memory");
    return memory;
}

void *allocate_zeroed(size_t count, size_t size)
{
    return granted(calloc(MAX(count, 1), size));
}

void *allocate_aligned(size_t alignment, size_t size)
{
    return granted(aligned_alloc(alignment, round_up(MAX(size, 1), alignment)));
}

void *reallocate(void *memory, size_t size)
{
    return granted(realloc(memory, MAX(size, 1)));
}

char *copy_string(const char *text)
{
    return granted(strdup(text));
}

char *format_string(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return granted(length < 0 ? NULL : text);
}
