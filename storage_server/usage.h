/* Which positions of which topics each journal file is needed for. A file is needed for the
 * batches in it, and for those whose runs are in it. It can go once all of those are deleted or
 * archived. */
#pragma once

#include "ordering/trims.h"

struct topic_use {
    struct file_use use;
    char *topic; /* Empty for all of a file with too many, which no one topic's trim frees. */
};

struct usage {
    VECTOR(struct topic_use) uses; /* By file. */
};

void usage_note(struct usage *usage, const char *topic, struct file_use use);

/* The positions that the file is needed for. Empty if there are none. */
struct range usage_range(const struct usage *usage, uint32_t file);

bool usage_is_spent(const struct usage *usage, const struct trims *trims, uint64_t archived,
                    uint32_t file);

/* If nothing in the file is needed any more, forgets it, and gives the positions that it held. */
bool usage_release(struct usage *usage, const struct trims *trims, uint64_t archived, uint32_t file,
                   struct file_use *held);

void usage_free(struct usage *usage);
