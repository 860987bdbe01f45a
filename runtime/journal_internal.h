/* Shared by the journal's own files. */
#pragma once

#include "runtime/journal.h"

/* Starts each write, which is padded to whole blocks. */
struct write_header {
    uint32_t checksum; /* Of the rest of this header. */
    uint32_t entries_checksum;
    uint64_t salt;
    uint64_t location; /* Its own, so that what a recycled file held before is never believed. */
    uint64_t previous; /* Where the write before it ended, so that a missing one is noticed. */
    uint64_t size;     /* With the header, without the padding. */
};

/* Followed by the head, the body, and zeros up to a multiple of 8. */
struct entry_header {
    uint16_t type, head_size;
    uint32_t body_size;
};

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
    int file;        /* Stays open between jobs. */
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

/* Saves the checkpoint when its entries are synced, and deletes spares that are not needed. */
void journal_advance_upkeep(struct journal *journal);
