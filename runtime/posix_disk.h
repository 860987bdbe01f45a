#pragma once

#include "runtime/disk.h"

struct posix_disk {
    struct disk disk;
    int directory;
};

/* Creates the directory and its parents, durably, for the owner alone. */
bool make_directories(const char *path, struct error *error);

/* Opens an existing directory, and locks it against other processes. */
bool posix_disk_open(struct posix_disk *disk, const char *path, struct error *error);
void posix_disk_close(struct posix_disk *disk);
