#include "quota.h"

#include <fcntl.h>
#include <ftw.h>
#include <pthread.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/macros.h"
#include "control.h"
#include "replace.h"

enum { BLOCK = 4096, OPEN_DIRECTORIES_MAX = 8 };

/* Keeps two threads from taking the same free block. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool holds_lock;
static _Thread_local int64_t blocks_used;

static int64_t blocks_of(off_t size)
{
    return (size + BLOCK - 1) / BLOCK;
}

static int add_file(const char *path, const struct stat *status, int type)
{
    (void)path;
    if (type == FTW_F)
        blocks_used += blocks_of(status->st_size);
    return 0;
}

/* Counted afresh, so that a test may add and remove files too. */
static int64_t blocks_free(int64_t disk_bytes)
{
    do
        blocks_used = 0;
    while (ftw(data_directory, add_file, OPEN_DIRECTORIES_MAX) < 0 &&
           access(data_directory, R_OK) == 0);
    return MAX(disk_bytes / BLOCK - blocks_used, 0);
}

bool quota_claim(int file, off_t end)
{
    int64_t disk_bytes = control->disk_bytes;
    struct stat status;
    if (!disk_bytes || fstat(file, &status) < 0 || blocks_of(end) <= blocks_of(status.st_size))
        return true;
    pthread_mutex_lock(&lock);
    holds_lock = true;
    return blocks_of(end) - blocks_of(status.st_size) <= blocks_free(disk_bytes);
}

void quota_release(void)
{
    if (holds_lock)
        pthread_mutex_unlock(&lock);
    holds_lock = false;
}

static int on_fstatvfs(int file, struct statvfs *space)
{
    int result = REAL(fstatvfs)(file, space);
    int64_t disk_bytes = control->disk_bytes;
    struct stat status;
    if (result == 0 && disk_bytes && is_watched(file, &status)) {
        space->f_bsize = space->f_frsize = BLOCK;
        space->f_blocks = disk_bytes / BLOCK;
        space->f_bfree = space->f_bavail = blocks_free(disk_bytes);
    }
    return result;
}
REPLACE_WITH_64(fstatvfs, on_fstatvfs);

static int on_statvfs(const char *path, struct statvfs *space)
{
    int file = open(path, O_PATH | O_CLOEXEC);
    if (file < 0)
        return -1;
    int result = on_fstatvfs(file, space);
    close(file);
    return result;
}
REPLACE_WITH_64(statvfs, on_statvfs);
