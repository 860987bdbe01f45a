/* Files as records. All of this reaches the cluster only through the public calls.
 *
 *   BASE, tagged NAME   begun               stored created  begun         stored   deleted
 *   BASE/NAME                 chunk chunk                         chunk
 *
 * - A name's writers take its claim in turn, so their records never mingle.
 * - The last "stored" or "deleted" says what the file is. All else before it is dead for good.
 * - Dead chunks are dropped first, and then their manifests, oldest first. So a reader that sees an
 *   old manifest but misses its successor cannot find the old chunks either.
 * - A reader may miss every "stored": one dropped ahead of it, and the next beyond its tail.
 *   "created" stays until the file is deleted, and tells it to look further. */
#pragma once

#include "base/limits.h"
#include "base/vector.h"
#include "client/cutlog.h"

enum manifest_kind { MANIFEST_BEGUN, MANIFEST_STORED, MANIFEST_CREATED, MANIFEST_DELETED };

struct manifest {
    enum manifest_kind kind;
    /* Of a "stored": */
    uint64_t begun; /* The position of its "begun". */
    uint64_t size;
    uint32_t checksum;
    /* Of the record that it was read from: */
    char *name;
    uint64_t position;
    int64_t time;
};

/* The manifests of one name, or of all if that is NULL, as far as they have been read. */
struct file_history {
    const char *base, *name;
    VECTOR(struct manifest) manifests;
    uint64_t next; /* 0 before the first read. */
};

/* What some manifests of one name, in order, come to. Each is one of them, or NULL. */
struct file_state {
    const struct manifest *stored, *created;
};

struct file_text {
    char text[NAME_BYTES_MAX + 1];
};

/* files.c */
bool file_base_is_valid(const char *base);
bool file_name_is_valid(const char *base, const char *name);
struct file_text file_chunk_topic(const char *base, const char *name);
/* Tells a version's chunks from any other records, and shows if one is missing. */
struct file_text file_chunk_tag(uint64_t begun, uint64_t offset);
struct file_text manifest_text(const struct manifest *manifest);

/* Reads on, up to `end` or today's tail. */
cutlog_status file_history_read(struct file_history *history, cutlog *log, uint64_t end);
/* Leaves it as it was before the first read. */
void file_history_free(struct file_history *history);

struct file_state file_state_of(const struct manifest *manifests, size_t count);
cutlog_file file_of(const struct manifest *stored, const char *name);

cutlog_status fail_no_file(const char *base, const char *name);
/* After a read or write has failed: true if it is worth another try, once it has waited. */
bool descriptor_recovers(int descriptor, short events);
void report_bytes(const cutlog_progress *progress, const char *step, uint64_t done, uint64_t total);

/* file_sweep.c. Drops what is dead of one name, whose writers before `end` must all be fenced.
 * CUTLOG_CONFLICT if a hold or a snapshot keeps some of it. */
cutlog_status file_sweep(cutlog *log, const struct file_history *history, uint64_t end);
