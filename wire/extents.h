/* What the catalogue says of an extent, and what follows from that. */
#pragma once

#include "base/macros.h"
#include "wire/batch.h"
#include "wire/layout.h"

/* Pieces are checksummed, read and padded by the page. */
#define PAGE_BYTES ((size_t)4096)

#define LRC_12_2_2 ((struct code){12, 4, 2})

static inline struct code code_of_copies(uint32_t copies)
{
    return (struct code){1, (uint8_t)(copies - 1)};
}

static inline unsigned code_pieces(struct code code)
{
    return code.data + code.parity;
}

/* Any this many pieces may be lost. */
static inline unsigned code_tolerance(struct code code)
{
    return code.groups ? code.parity - code.groups + 1 : code.parity;
}

static inline bool code_equals(struct code one, struct code other)
{
    return one.data == other.data && one.parity == other.parity && one.groups == other.groups;
}

static inline bool ranges_overlap(struct range one, struct range other)
{
    return MAX(one.first, other.first) < MIN(one.end, other.end);
}

/* Empty, with an end that is not after its start, if they do not overlap. */
static inline struct range range_within(struct range one, struct range other)
{
    return (struct range){MAX(one.first, other.first), MIN(one.end, other.end)};
}

struct placed_section {
    struct section_place place;
    struct section section;
};

typedef VECTOR(struct placed_section) section_vector;

static inline struct topic_tally tally_of(const struct section *section, struct section_place place)
{
    return (struct topic_tally){{place.position, place.position + section->records},
                                section->records,
                                section->whole.size,
                                place.time,
                                place.time};
}

/* `sum` may be all zero. */
void tally_sum(struct topic_tally *sum, const struct topic_tally *part);

bool code_is_valid(struct code code);

/* The cheapest that survives as many failed domains as a shard's copies do. */
struct code code_for(const struct layout *layout);

/* An extent is cut into `data` equal pieces, one after the other, and padded with zeros. */
static inline uint64_t piece_bytes(uint64_t extent_size, struct code code)
{
    return round_up((extent_size + code.data - 1) / code.data, PAGE_BYTES);
}

/* A piece's file ends with the checksum of each of its pages. */
static inline uint64_t piece_file_bytes(uint64_t piece_bytes)
{
    return piece_bytes + round_up(piece_bytes / PAGE_BYTES * sizeof(uint32_t), PAGE_BYTES);
}

static inline uint64_t extent_disk_bytes(const struct extent_facts *extent)
{
    return extent->size ? piece_file_bytes(piece_bytes(extent->size, extent->code)) *
                              code_pieces(extent->code)
                        : 0;
}

/* A bit for each piece that is damaged, or on a node that is down. */
uint32_t extent_missing(const struct extent_facts *extent, const struct layout *layout);

/* Which of its pieces the node holds, or -1. None holds two. */
int extent_piece_on(const struct extent_facts *extent, uint32_t node);

static inline bool task_writes(const struct task *task, unsigned piece)
{
    return task->kind == TASK_REPAIR ? piece == task->piece : piece < code_pieces(task->code);
}

/* Are there as many names as it needs, and does it speak only of nodes and codes that exist? */
bool archive_is_well_formed(const struct msg_archive *archive, const struct layout *layout);

/* Where in its names each pointer's two are, and each rule's one. */
static inline const char *const *archive_pointer_names(const struct msg_archive *archive)
{
    return archive->names.items + 1 + archive->drops.count;
}

static inline const char *const *archive_rule_names(const struct msg_archive *archive)
{
    return archive_pointer_names(archive) + 2 * archive->pointers.count;
}
