/* The tag index's one call, which is about the tag that it names. */
#pragma once

#include <stdint.h>

enum { TAG_POSITIONS_MAX = 16384 };

/* The topic and a NUL follow it: an empty one for all. */
struct tag_search {
    uint64_t first, end;
    uint32_t limit; /* The answer may have somewhat more. */
    uint32_t is_backwards;
};

/* The positions follow it, ascending: all that have the tag from `first` to `end`, and perhaps some
 * whose records have since been deleted. An empty range means that the index has not got that far.
 */
struct tag_page {
    uint64_t first, end;
};
