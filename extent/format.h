/* An extent's bytes. docs/storage.md has the reasons.
 *
 *   extent   chapters, pages of topics, the table of strips, the table of those pages
 *   chapter  strips: a few MiB of the log, sorted by topic and then by position
 *   strip    sections, each after its place; or some topic entries; or a table. Kept as blocks.
 *   block    header, then bytes that are compressed with LZ4 if that pays
 */
#pragma once

#include "wire/batch.h"
#include "wire/extents.h"

struct block_header {
    uint32_t checksum;     /* Of the extent's salt, and all the rest of the block. */
    uint32_t stored, size; /* Equal unless it is compressed. */
    uint32_t is_last;      /* Of its strip. */
};

#define BLOCK_BYTES_MAX (4 * MIB - sizeof(struct block_header))

/* A row of either table. */
struct strip {
    uint64_t offset;
    uint32_t stored, size;
    uint32_t chapter;
    uint32_t largest;   /* The most bytes that deleting one of its records could free. */
    uint64_t low, high; /* The fingerprints of its topics lie between these. */
    struct range range;
    int64_t newest;
};

/* In a page, each is followed by the topic and a NUL. They go by fingerprint. */
struct topic_share {
    struct topic_tally tally;
    uint64_t chapters; /* A bit for each that has the topic, counting round and round. */
    uint64_t kept;     /* How many positions of its range were not deleted when it was written. */
    uint64_t has_tags;
};

/* `sum` may be all zero. */
static inline void share_sum(struct topic_share *sum, const struct topic_share *part)
{
    tally_sum(&sum->tally, &part->tally);
    sum->chapters |= part->chapters;
    sum->has_tags |= part->has_tags;
}

static inline uint64_t chapter_bit(uint32_t chapter)
{
    return UINT64_C(1) << chapter % 64;
}

typedef VECTOR(struct slice) slice_vector;

/* Blocks on their way into `out`. Set the first two, and zero the rest. */
struct strip_writer {
    byte_vector *out;
    uint64_t salt;
    size_t block; /* Where the open one starts. */
    bool is_open;
    byte_vector scratch;
};

void strip_write(struct strip_writer *writer, const void *data, size_t size);
void strip_close(struct strip_writer *writer);

/* Verifies and expands whole strips, and adds them to `strips`, whose slices the caller releases.
 * One that needed no expanding shares the input's owner. False if the bytes are damaged. */
bool strips_unpack(struct slice blocks, uint64_t salt, slice_vector *strips);

/* These split the next item off an unpacked strip. False at the end. */
bool strip_next_section(struct slice *rest, struct placed_section *placed);
bool strip_next_share(struct slice *rest, struct topic_share *share, const char **topic);
