/* Builds an extent a chapter at a time. It holds only the tables, and hands on the rest. */
#pragma once

#include "extent/format.h"

/* Readers hold a table of topics whole, so an extent is sealed once its table is this large. */
#define TOPICS_BYTES_MAX (12 * MIB)

struct packed_topic {
    uint64_t fingerprint;
    char *name;
    struct topic_share share;
};

/* Set the first field and the salt, and zero the rest. */
struct packer {
    size_t strip_bytes;        /* What a reader of one small topic reads for each chapter. */
    struct extent_facts facts; /* Its sizes, counts, time and digest so far. */

    VECTOR(struct strip) strips, pages;
    VECTOR(struct packed_topic) topics;
    size_t unmerged_bytes; /* Of the entries since they were last merged. */
    uint32_t chapters;
    byte_vector out; /* Follows the `handed` bytes. */
    uint64_t handed;
    struct strip_writer writer;
};

/* The sections ascend, and follow those of earlier chapters. It leaves their slices alone. */
void packer_add_chapter(struct packer *packer, const struct placed_section *sections, size_t count);

/* Leaves one entry for each topic. Before the end, the caller gives each its `kept`. */
void packer_merge_topics(struct packer *packer);

/* Adds the tables, and pads the last page. */
void packer_finish(struct packer *packer);

/* The whole pages since the last call, which the caller releases. */
struct slice packer_take_pages(struct packer *packer);

void packer_free(struct packer *packer);
