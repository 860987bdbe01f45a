/* Packs an array of structs that are much alike, such as a cut's counts, by column.
 *
 * A struct is taken as 32-bit words. The packing is the number of rows, the first row, a width for
 * each word, and then each word's column: its low bytes, as many as differ from the first row's in
 * any row. Widths are fixed within a column because varints of mixed length are slow. */
#pragma once

#include "base/vector.h"

enum { ROW_WORDS_MAX = 18 };

struct columns {
    size_t rows, words;
    uint8_t widths[ROW_WORDS_MAX];
    size_t size; /* Of the packing. */
};

/* There is at least one row, and its size is a multiple of 8. */
struct columns columns_plan(const void *rows, size_t count, size_t row_size);
void columns_pack(const struct columns *plan, const void *rows, uint8_t *packed);

/* Takes untrusted bytes. Returns rows that the caller frees, and takes their size from `budget`.
 * NULL if they make no sense, or it has too little. */
void *columns_unpack(const uint8_t *packed, size_t size, size_t row_size, size_t *count,
                     size_t *budget);
