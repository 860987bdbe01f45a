/* Shared by the journal's own files. */
#pragma once

#include "base/limits.h"
#include "base/macros.h"
#include "runtime/journal.h"

/* A write fills whole blocks:
 *
 *   header | entry | entry | ... | zeros | outline | header
 *
 * The outline repeats each entry without its body, or with it if that is mirrored. */
struct write_header {
    uint32_t checksum; /* Of the rest of this header. */
    uint32_t outline_checksum;
    uint64_t salt;
    uint64_t location; /* The write's, so that what a recycled file held is never believed. */
    uint64_t previous; /* Where the write before it ended, so that a missing one is noticed. */
    uint32_t size;     /* Of the leading header and the entries. */
    uint32_t outline_size;
};

#define WRITE_SIZE_MAX (2 * FRAME_BYTES_MAX)

/* Followed by the head, the body, and zeros up to a multiple of 8. */
struct entry_header {
    uint16_t type, head_size;
    uint32_t body_size;
    uint32_t body_checksum; /* Unused if the body is mirrored: the outline's covers it. */
    uint32_t is_mirrored;
};

static inline size_t entry_size(const struct entry_header *entry)
{
    return sizeof *entry + entry->head_size + round_up(entry->body_size, 8);
}

static inline size_t entry_outline_size(const struct entry_header *entry)
{
    return entry->is_mirrored ? entry_size(entry) : sizeof *entry + entry->head_size;
}

static inline size_t write_unpadded_size(const struct write_header *write)
{
    return (size_t)write->size + write->outline_size + sizeof *write;
}

static inline size_t write_padded_size(const struct write_header *write)
{
    return round_up(write_unpadded_size(write), DISK_BLOCK);
}

static inline size_t write_trailer_offset(const struct write_header *write)
{
    return write_padded_size(write) - sizeof *write;
}

static inline size_t write_outline_offset(const struct write_header *write)
{
    return write_trailer_offset(write) - write->outline_size;
}

/* Steps through a write's entries and its outline side by side. The offsets are in the write. */
struct entry_walk {
    const struct write_header *write;
    size_t entry_at, outline_at;
    struct entry_header entry;
};

struct entry_walk walk_begin(const struct write_header *write);
/* Reads `entry` from `source`, which is at either offset. False if no such entry fits there. */
bool walk_read(struct entry_walk *walk, const uint8_t *source);
void walk_step(struct entry_walk *walk);

struct staged_write {
    uint8_t *data;
    size_t capacity;
    struct write_header header;
};

/* Writes and syncs one group. */
struct write_job {
    struct job job;
    struct staged_write write;
    uint32_t spare;  /* To rename, if the write starts a file. */
    uint32_t marked; /* The number in the marker's name. */
    int witness;
    int file; /* Stays open between jobs. */
    uint64_t file_size;
    bool busy;
};

/* Saves a checkpoint, or deletes a spare. */
struct upkeep_job {
    struct job job;
    struct slice checkpoint;
    u32_vector released;
    uint32_t unwanted;
    bool busy;
};

struct journal {
    struct host *host;
    struct journal_options options;
    VECTOR(struct file_extent) files; /* Kept ones. The last is being written. */
    u32_vector spares;
    bool drops_spares; /* Until none is left. */
    uint32_t next_file;
    bool starts_file; /* A restart never continues a file, whose tail may be torn. */

    VECTOR(struct staged_write) queue; /* Only the last takes more entries. */
    VECTOR(struct staged_write) idle;  /* Buffers to use again. */
    uint64_t end, synced;
    uint64_t sealed_end; /* Of the last write that takes no more entries, with its padding. */
    uint64_t write_at;   /* When the queue must go to disk, or NEVER. */
    uint64_t last_write_at;
    size_t backlog;
    struct write_job writer;

    uint64_t replay_from, checkpoint_end;
    struct upkeep_job upkeep;
};

struct file_name {
    char text[48];
};

struct file_name journal_file_name(const char *journal, uint32_t file);
/* An empty file, renamed as each journal file is begun. Nothing else would miss the newest. */
struct file_name journal_marker_name(const char *journal, uint32_t newest);
struct file_name journal_checkpoint_name(const char *journal);
uint32_t write_header_checksum(const struct write_header *header);

/* Copies the outline from the entries to its place. Returns its checksum. */
uint32_t write_gather_outline(const struct write_header *header, uint8_t *data);

/* Saves the checkpoint when its entries are synced, and deletes spares that are not needed. */
void journal_advance_upkeep(struct journal *journal);

/* journal_witness.c. `file` is -1 at first, and stays open. `end` is 0 if there is no good note. */
bool witness_write(struct disk *disk, const struct journal_options *options, int *file,
                   uint64_t end, struct error *error);
bool witness_read(struct disk *disk, const struct journal_options *options, uint64_t *end,
                  struct error *error);
