/* The archive as a message, which borrows from the excerpt and the catalogue. */
#pragma once

#include "ordering/catalogue.h"

/* All zero when empty. It serves for one message. */
struct archive_excerpt {
    struct archive_summary summary;
    VECTOR(struct extent_facts) extents;
    VECTOR(struct drop_facts) drops;
    VECTOR(struct range) pointers;
    VECTOR(struct limits) rules;
    string_vector names;
};

/* All that is newer than `version`, for archive_import, and these parts besides. */
struct message archive_changes(struct archive_excerpt *excerpt, const struct catalogue *catalogue,
                               uint64_t version, uint32_t parts);

/* These parts, for a client. */
struct message archive_listing(struct archive_excerpt *excerpt, const struct catalogue *catalogue,
                               uint32_t parts);

void archive_excerpt_free(struct archive_excerpt *excerpt);
