/* A directory in memory that knows what has been synced, and can lose the rest. */
#pragma once

#include "base/random.h"
#include "runtime/disk.h"

struct fake_file {
    byte_vector data, durable;
    size_t dirty_from;
    size_t last_write_from, last_write_to;
    uint64_t allocated, durably_allocated; /* A least size, which takes space but no memory. */
};

struct fake_name {
    char text[64];
    int file;
};

/* A rename sets one name and removes another, atomically. */
struct fake_change {
    struct fake_name set, removed;
};

typedef VECTOR(struct fake_name) fake_directory;

struct fake_disk {
    struct disk disk;
    VECTOR(struct fake_file) files;
    fake_directory names, durable_names;
    VECTOR(struct fake_change) unsynced;
    int changes_left; /* Before every change fails, as if the machine had stopped. -1: no limit. */
    /* Before one sync fails, and a file loses any of its unsynced sectors. Then, as when there is
     * no limit, it is -1. */
    int syncs_left;
    struct random random; /* Chooses those sectors. */
    uint64_t capacity;    /* 0: no limit. */
    uint64_t foreign;     /* What other programs use of it. */
    bool has_failed;      /* A call has returned -EIO or -ENOSPC. */
};

void fake_disk_init(struct fake_disk *disk);
void fake_disk_free(struct fake_disk *disk);

/* Keeps any subset of the unsynced sectors and directory changes. */
void fake_disk_cut_power(struct fake_disk *disk, struct random *random);

/* Flips a synced bit in a file whose name starts with `prefix`. False if there is none. */
bool fake_disk_rot(struct fake_disk *disk, struct random *random, const char *prefix);

/* Would these bytes survive any power cut? */
bool fake_disk_has_durably(const struct fake_disk *disk, struct slice bytes);

/* How much of the file would, under that name. */
uint64_t fake_disk_durable_size(const struct fake_disk *disk, const char *name);

/* NULL if there is no such file. */
struct fake_file *fake_disk_file(struct fake_disk *disk, const char *name);
