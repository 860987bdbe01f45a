/* The directory of extents, and the tasks that are changing it. The catalogue holds the original,
 * and each storage server a copy.
 *
 * - Entries never overlap, and leave no gap below `facts.end`. One whose records are all deleted
 *   stays, with no pieces, so news of a deletion travels like any other.
 * - A piece's file exists for as long as an entry or a task names it, and no longer.
 * - An entry changes in one command, from one complete form to another. */
#pragma once

#include "ordering/retention.h"
#include "ordering/trims.h"

struct archive {
    struct archive_facts facts;
    char trouble[256];                   /* Why a task was last abandoned. */
    VECTOR(struct extent_facts) extents; /* By position. */
    VECTOR(struct task) tasks;           /* Their ranges do not overlap. */
    u64_vector loads;                    /* Bytes of pieces, by node. Those beyond it have none. */
    struct retention retention;
};

/* The first entry that ends after this position. */
size_t archive_search(const struct archive *archive, uint64_t position);

/* These return NULL if there is none. */
struct extent_facts *archive_extent_at(const struct archive *archive, uint64_t position);
const struct task *archive_task(const struct archive *archive, uint64_t id);
const struct task *archive_task_over(const struct archive *archive, struct range range);

/* Is it archived, with no record of any topic left? */
bool archive_is_empty(const struct archive *archive, struct range range);

static inline uint64_t archive_load(const struct archive *archive, uint32_t node)
{
    return node < archive->loads.count ? archive->loads.items[node] : 0;
}

/* The hot log is needed for nothing below this. */
static inline uint64_t archive_hot_floor(const struct archive *archive, const struct trims *trims)
{
    return MAX(archive->facts.end, trims_floor(trims));
}

/* Replaces the entries that these overlap, and forgets the drops that they have carried out. */
void archive_put(struct archive *archive, struct trims *trims, const struct extent_facts *extents,
                 size_t count);

/* Takes a well-formed message of changes. */
void archive_import(struct archive *archive, struct trims *trims, const struct msg_archive *news);

void archive_free(struct archive *archive);
