/* One directory of files. The calls block, so only jobs and start-up make them.
 * Each returns 0 or a count, or else -errno. Nothing is durable until it is synced. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Offsets, sizes and memory of direct I/O are multiples of this. */
#define DISK_BLOCK ((size_t)4096)

/* Ballast, which a write that finds the disk full may delete. */
#define DISK_RESERVE_FILE "reserve"

enum { DISK_CREATE = 1, DISK_DIRECT = 2 };

struct disk_space {
    uint64_t total, free; /* In bytes. Only what this user may take counts as free. */
};

struct disk {
    int (*open)(struct disk *disk, const char *name, int flags);
    void (*close)(struct disk *disk, int file);
    int64_t (*size)(struct disk *disk, int file);
    /* Short only at the end of the file. */
    int64_t (*read)(struct disk *disk, int file, void *data, size_t size, uint64_t offset);
    int (*write)(struct disk *disk, int file, const void *data, size_t size, uint64_t offset);
    int (*sync)(struct disk *disk, int file);
    int (*rename)(struct disk *disk, const char *from, const char *to);
    int (*remove)(struct disk *disk, const char *name);
    int (*sync_directory)(struct disk *disk);
    int (*list)(struct disk *disk, void (*visit)(void *context, const char *name), void *context);
    int (*space)(struct disk *disk, struct disk_space *space);
    /* Grows the file to at least `size`, and sets its blocks aside without writing them. */
    int (*allocate)(struct disk *disk, int file, uint64_t size);
    /* `size` is at most the file's. */
    int (*truncate)(struct disk *disk, int file, uint64_t size);
};

/* As the calls above, but on a full disk they delete the reserve and try once more.
 * There is none for sync: after one has failed, the next proves nothing. */
int disk_open(struct disk *disk, const char *name, int flags);
int disk_write(struct disk *disk, int file, const void *data, size_t size, uint64_t offset);
int disk_rename(struct disk *disk, const char *from, const char *to);

/* Memory for direct I/O, to be freed with free(). */
void *disk_allocate(size_t size);

/* The same as a slice, for reads that come and go. Its owner may write to it until it shares it. */
struct slice disk_buffer(size_t size);

/* Turns the result of a call into an error: "cannot <action> <name>: <reason>". */
bool disk_check(int64_t result, const char *action, const char *name, struct error *error);

/* Reads a file whole, after syncing it: what a killed process left in a cache must not be
 * believed now and lost later. The caller releases `content`. */
bool disk_load(struct disk *disk, const char *name, struct slice *content, struct error *error);

/* Replaces bytes in place, durably, and extends the file to the end of their last block if it is
 * shorter. The rest of a block that cannot be read becomes zeros. */
enum disk_need { DISK_REQUIRED, DISK_IF_ROOM };
bool disk_overwrite(struct disk *disk, const char *name, uint64_t offset, struct slice bytes,
                    enum disk_need need, struct error *error);

/* Replaces a small file with these parts, atomically and durably. */
bool disk_save(struct disk *disk, const char *name, const struct slice *parts, size_t part_count,
               struct error *error);

/* The same, with two checksummed copies. Loading needs one, and restores the other from it.
 * The content that it returns is aligned to 8. */
bool disk_save_checked(struct disk *disk, const char *name, struct slice content,
                       struct error *error);
bool disk_load_checked(struct disk *disk, const char *name, struct slice *content,
                       struct error *error);
