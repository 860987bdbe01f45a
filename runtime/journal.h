/* An append-only sequence of entries with group commit, in numbered files that are recycled.
 * Storage servers and Paxos acceptors each keep one. docs/storage.md has the format.
 *
 * - One write is in flight at a time, and is synced before the next starts. So only the last
 *   can be torn, and a bad write with a good one after it is damage.
 * - Each write starts on a fresh block: a sector that holds synced data is rewritten only to
 *   repair it.
 * - A write holds its outline, which is all but the bodies, twice. So one flipped bit costs at
 *   most a body, and the owner learns which.
 * - A file is let go only after a checkpoint that omits it is durable. */
#pragma once

#include "runtime/host.h"

/* A location is a file number and an offset. Later entries have higher locations. */
static inline uint64_t location_at(uint32_t file, uint64_t offset)
{
    return (uint64_t)file << 32 | offset;
}

static inline uint32_t location_file(uint64_t location)
{
    return (uint32_t)(location >> 32);
}

static inline uint32_t location_offset(uint64_t location)
{
    return (uint32_t)location;
}

struct journal_options {
    const char *name;
    uint64_t salt; /* Secret from clients, so that no record can pose as a write. */
    enum lane lane;
    size_t file_bytes;   /* A file takes no new write after this. */
    size_t write_bytes;  /* A write takes no new entry that would pass this. */
    size_t spares_max;   /* Released files kept for reuse while the journal is busy. */
    bool has_witness;    /* Refuse to open if synced writes are missing from the very end. */
    bool mirrors_bodies; /* They are stored twice too, and never reported as damaged. */
};

struct journal_entry {
    uint32_t type;
    struct slice head, body;
    uint64_t location; /* Of the body. */
    bool is_damaged;   /* The body's bytes are wrong, from rot or a tear. All else is true. */
};

struct journal;

/* Blocking calls, for start-up. */

/* `state` is that of the first checkpoint. */
bool journal_create(struct disk *disk, const char *name, struct slice state, struct error *error);

/* Loads the last checkpoint, and gives the caller its state to release. NULL on failure. */
struct journal *journal_open(struct host *host, const struct journal_options *options,
                             struct slice *state, struct error *error);

typedef bool journal_visitor(void *context, const struct journal_entry *entry, struct error *error);

/* Visits the entries from the checkpoint's `replay_from`, or all that are kept. Call it once,
 * before appending. It restores on disk any outline that it finds only one good copy of. */
bool journal_replay(struct journal *journal, bool everything, journal_visitor *visit, void *context,
                    struct error *error);

void journal_destroy(struct journal *journal);

/* Calls for the state machine. */

/* Copies an entry into the next write, and returns the location of its body. The head's size is a
 * multiple of 8. A lazy entry waits a moment for an urgent one to share a write with. */
enum urgency { JOURNAL_URGENT, JOURNAL_LAZY };
uint64_t journal_append(struct journal *journal, enum urgency urgency, uint32_t type,
                        struct slice head, struct slice body);

/* Makes the next write the first of a new file. */
void journal_start_file(struct journal *journal);

/* Starts whatever I/O is due. */
void journal_advance(struct journal *journal);

/* Every entry so far is at or below journal_end, and every future one above it. */
uint64_t journal_end(const struct journal *journal);

/* Entries at or below this are durable. */
uint64_t journal_synced(const struct journal *journal);

size_t journal_backlog(const struct journal *journal);

/* When the write in flight was submitted, or NEVER. */
uint64_t journal_busy_since(const struct journal *journal);

/* Deletes the files that are now kept for reuse, because the disk is short. */
void journal_drop_spares(struct journal *journal);

/* How much the files have grown since the last checkpoint's end. */
uint64_t journal_growth(const struct journal *journal);

struct journal_checkpoint {
    struct slice state;     /* The owner's. */
    uint64_t replay_from;   /* The state, with the entries from here on, is the whole truth. */
    uint64_t end;           /* Entries up to here are synced first. */
    SPAN(uint32_t) release; /* Ascending files, all before that of `replay_from`. */
};

/* One at a time. Copies its arguments. */
void journal_checkpoint(struct journal *journal, const struct journal_checkpoint *checkpoint);
bool journal_is_checkpointing(const struct journal *journal);
uint64_t journal_checkpoint_end(const struct journal *journal);

/* Lists the kept files, ascending. Valid until the next call that changes the journal. */
typedef SPAN(struct file_extent) file_span;
file_span journal_files(const struct journal *journal);
bool journal_keeps(const struct journal *journal, uint32_t file);

/* For jobs. Reads bytes that were synced; the file may have been recycled since, so verify them.
 * The caller releases `bytes`. */
bool journal_read(struct disk *disk, const char *name, uint64_t location, size_t size,
                  struct slice *bytes, struct error *error);

/* For a job on the journal's own lane. Puts back, durably, the bytes that a synced body had when
 * it was appended. Succeeds without doing anything if the file is gone. */
bool journal_mend(struct disk *disk, const char *name, uint64_t location, struct slice bytes,
                  struct error *error);
