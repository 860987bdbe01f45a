#include "undo.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/macros.h"
#include "control.h"

/* The saved bytes follow it. */
struct bytes_entry {
    int64_t offset, size, file_size, saved;
};

struct names_entry {
    uint64_t from_inode, to_inode; /* What they named before, or 0. */
    char from[NAME_MAX + 1], to[NAME_MAX + 1];
};

struct state_path {
    char text[PATH_MAX];
};

/* Enough that a sync seldom holds up another file. */
enum { LOCKS = 1021 };

static pthread_mutex_t locks[LOCKS]; /* Zeros are an unlocked mutex. */

void undo_lock(ino_t inode)
{
    pthread_mutex_lock(&locks[inode % LOCKS]);
}

void undo_unlock(ino_t inode)
{
    pthread_mutex_unlock(&locks[inode % LOCKS]);
}

static struct state_path state_path(ino_t inode, const char *suffix)
{
    struct state_path path;
    snprintf(path.text, sizeof path.text, "%s/%ju.%s", state_directory, (uintmax_t)inode, suffix);
    return path;
}

/* A log starts with where its last whole entry ends, since a kill can cut a write short. */
static int begin_entry(ino_t inode, const void *entry, size_t size)
{
    int log = open(state_path(inode, "undo").text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int64_t end = sizeof end;
    require(log >= 0 && pread(log, &end, sizeof end, 0) >= 0 &&
                pwrite(log, &end, sizeof end, 0) == sizeof end &&
                lseek(log, end, SEEK_SET) == end && write(log, entry, size) == (ssize_t)size,
            "write an undo log");
    return log;
}

static void commit_entry(int log)
{
    int64_t end = lseek(log, 0, SEEK_CUR);
    require(pwrite(log, &end, sizeof end, 0) == sizeof end, "write an undo log");
    close(log);
}

void undo_save_bytes(int file, off_t offset, off_t size)
{
    struct stat status;
    require(fstat(file, &status) == 0, "find a file's size");
    struct bytes_entry entry = {offset, size, status.st_size,
                                MAX(MIN(size, status.st_size - offset), 0)};
    int log = begin_entry(status.st_ino, &entry, sizeof entry);
    if (entry.saved > 0) {
        /* The caller's descriptor may be direct, or only for writing. */
        int source = open(path_of(file).text, O_RDONLY | O_CLOEXEC);
        for (off_t end = offset + entry.saved; offset < end;)
            require(sendfile(log, source, &offset, (size_t)(end - offset)) > 0, "save old bytes");
        close(source);
    }
    commit_entry(log);
}

/* A second link keeps a removed file's contents, and its inode number from being used again. */
static uint64_t pin(int directory, const char *name)
{
    struct stat status;
    if (!*name || fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    require(!S_ISDIR(status.st_mode), "undo the renaming of a directory");
    require(linkat(directory, name, AT_FDCWD, state_path(status.st_ino, "pin").text, 0) == 0 ||
                errno == EEXIST,
            "link a file into its state directory");
    return status.st_ino;
}

void undo_save_names(int directory, const char *from, const char *to)
{
    struct stat status;
    require(fstat(directory, &status) == 0, "find a directory's inode");
    struct names_entry entry = {pin(directory, from), pin(directory, to)};
    snprintf(entry.from, sizeof entry.from, "%s", from);
    snprintf(entry.to, sizeof entry.to, "%s", to);
    commit_entry(begin_entry(status.st_ino, &entry, sizeof entry));
}

void undo_retire(ino_t inode)
{
    require(unlink(state_path(inode, "undo").text) == 0 || errno == ENOENT, "remove an undo log");
}
