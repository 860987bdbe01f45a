#include "runtime/posix_disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/memory.h"

static int directory_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct posix_disk, disk)->directory;
}

static int or_errno(int result)
{
    return result < 0 ? -errno : result;
}

static int open_file(struct disk *disk, const char *name, int flags)
{
    int create = flags & DISK_CREATE ? O_CREAT | O_TRUNC : 0;
    int file = openat(directory_of(disk), name, O_RDWR | O_CLOEXEC | create, 0600);
    /* A file system without direct I/O refuses, and is just as safe through its cache. */
    if (file >= 0 && (flags & DISK_DIRECT))
        (void)fcntl(file, F_SETFL, O_DIRECT);
    return or_errno(file);
}

static void close_file(struct disk *disk, int file)
{
    (void)disk;
    close(file);
}

static int64_t file_size(struct disk *disk, int file)
{
    (void)disk;
    struct stat status;
    return fstat(file, &status) < 0 ? -errno : status.st_size;
}

static int64_t read_file(struct disk *disk, int file, void *data, size_t size, uint64_t offset)
{
    (void)disk;
    ssize_t count = TEMP_FAILURE_RETRY(pread(file, data, size, (off_t)offset));
    return count < 0 ? -errno : count;
}

static int write_file(struct disk *disk, int file, const void *data, size_t size, uint64_t offset)
{
    (void)disk;
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pwrite(file, (const char *)data + done, size - done, (off_t)(offset + done)));
        if (count < 0)
            return -errno;
        done += (size_t)count;
    }
    return 0;
}

static int sync_file(struct disk *disk, int file)
{
    (void)disk;
    return or_errno(fdatasync(file));
}

static int rename_file(struct disk *disk, const char *from, const char *to)
{
    return or_errno(renameat(directory_of(disk), from, directory_of(disk), to));
}

static int remove_file(struct disk *disk, const char *name)
{
    return or_errno(unlinkat(directory_of(disk), name, 0));
}

static int sync_directory(struct disk *disk)
{
    return or_errno(fsync(directory_of(disk)));
}

static int list_files(struct disk *disk, void (*visit)(void *context, const char *name),
                      void *context)
{
    struct dirent **entries;
    int count = scandirat(directory_of(disk), ".", &entries, NULL, NULL);
    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            visit(context, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static int measure_space(struct disk *disk, struct disk_space *space)
{
    struct statvfs status;
    if (fstatvfs(directory_of(disk), &status) < 0)
        return -errno;
    *space = (struct disk_space){.total = (uint64_t)status.f_blocks * status.f_frsize,
                                 .free = (uint64_t)status.f_bavail * status.f_frsize};
    return 0;
}

static int allocate_file(struct disk *disk, int file, uint64_t size)
{
    (void)disk;
    int reason = size > 0 ? EINTR : 0;
    while (reason == EINTR)
        reason = posix_fallocate(file, 0, (off_t)size);
    return -reason;
}

static int truncate_file(struct disk *disk, int file, uint64_t size)
{
    (void)disk;
    return or_errno(ftruncate(file, (off_t)size));
}

static int sync_path(const char *path)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -errno;
    int result = or_errno(fsync(directory));
    close(directory);
    return result;
}

bool make_directories(const char *path, struct error *error)
{
    if (access(path, F_OK) == 0)
        return true;
    if (errno != ENOENT || !*path)
        return disk_check(-errno, "create the directory", path, error);
    char *copy = copy_string(path);
    const char *parent = dirname(copy);
    bool ok = make_directories(parent, error) &&
              disk_check(or_errno(mkdir(path, 0700)), "create the directory", path, error) &&
              disk_check(sync_path(parent), "sync", parent, error);
    free(copy);
    return ok;
}

bool posix_disk_open(struct posix_disk *disk, const char *path, struct error *error)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!disk_check(or_errno(directory), "open the data directory", path, error))
        return false;
    if (flock(directory, LOCK_EX | LOCK_NB) < 0) {
        int reason = errno;
        close(directory);
        if (reason != EWOULDBLOCK)
            return disk_check(-reason, "lock", path, error);
        return FAIL(error, ERROR_UNAVAILABLE, "%s is in use by another cutlog process", path);
    }
    *disk = (struct posix_disk){{open_file, close_file, file_size, read_file, write_file, sync_file,
                                 rename_file, remove_file, sync_directory, list_files,
                                 measure_space, allocate_file, truncate_file},
                                directory};
    return true;
}

void posix_disk_close(struct posix_disk *disk)
{
    close(disk->directory);
}
