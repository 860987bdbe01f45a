/* The calls that change what a file holds. */
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "control.h"
#include "quota.h"
#include "replace.h"
#include "undo.h"

enum { AT_CURSOR = -1 };

static void end_change(ino_t inode)
{
    quota_release();
    undo_unlock(inode);
}

static bool fail_with(int reason)
{
    errno = reason;
    return false;
}

static bool begin_write(int file, ino_t inode, off_t offset, size_t size)
{
    undo_lock(inode);
    int flags = fcntl(file, F_GETFL);
    require(!(flags & O_DSYNC), "follow O_SYNC or O_DSYNC");
    struct stat status;
    if ((flags & O_APPEND) && fstat(file, &status) == 0)
        offset = status.st_size;
    else if (offset == AT_CURSOR)
        offset = lseek(file, 0, SEEK_CUR);
    if (count_down(&control->fail_write))
        return fail_with(EIO);
    if (!quota_claim(file, offset + (off_t)size))
        return fail_with(ENOSPC);
    undo_save_bytes(file, offset, (off_t)size);
    return true;
}

/* The body of each kind of write. */
#define RETURN_WRITTEN(file, offset, size, call)                                                   \
    struct stat status;                                                                            \
    if (!is_watched(file, &status))                                                                \
        return call;                                                                               \
    ssize_t result = begin_write(file, status.st_ino, offset, size) ? (call) : -1;                 \
    end_change(status.st_ino);                                                                     \
    return result

static size_t total_size(const struct iovec *parts, int count)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    return size;
}

static ssize_t on_write(int file, const void *data, size_t size)
{
    RETURN_WRITTEN(file, AT_CURSOR, size, REAL(write)(file, data, size));
}
REPLACE(write, on_write);

static ssize_t on_pwrite(int file, const void *data, size_t size, off_t offset)
{
    RETURN_WRITTEN(file, offset, size, REAL(pwrite)(file, data, size, offset));
}
REPLACE_WITH_64(pwrite, on_pwrite);

static ssize_t on_writev(int file, const struct iovec *parts, int count)
{
    RETURN_WRITTEN(file, AT_CURSOR, total_size(parts, count), REAL(writev)(file, parts, count));
}
REPLACE(writev, on_writev);

static ssize_t on_pwritev(int file, const struct iovec *parts, int count, off_t offset)
{
    RETURN_WRITTEN(file, offset, total_size(parts, count),
                   REAL(pwritev)(file, parts, count, offset));
}
REPLACE_WITH_64(pwritev, on_pwritev);

static bool begin_resize(int file, ino_t inode, off_t end, off_t lost_from, off_t lost_size)
{
    undo_lock(inode);
    if (!quota_claim(file, end))
        return fail_with(ENOSPC);
    undo_save_bytes(file, lost_from, lost_size);
    return true;
}

static int on_ftruncate(int file, off_t size)
{
    struct stat status;
    if (size < 0 || !is_watched(file, &status))
        return REAL(ftruncate)(file, size);
    bool fits = begin_resize(file, status.st_ino, size, size, INT64_MAX - size);
    int result = fits ? REAL(ftruncate)(file, size) : -1;
    end_change(status.st_ino);
    return result;
}
REPLACE_WITH_64(ftruncate, on_ftruncate);

static int on_fallocate(int file, int mode, off_t offset, off_t size)
{
    struct stat status;
    if (!is_watched(file, &status))
        return REAL(fallocate)(file, mode, offset, size);
    int zeroing = mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE);
    require(!(mode & ~(zeroing | FALLOC_FL_KEEP_SIZE)), "undo that mode of fallocate");
    off_t end = mode & FALLOC_FL_PUNCH_HOLE ? 0 : offset + size;
    bool fits = begin_resize(file, status.st_ino, end, offset, zeroing ? size : 0);
    int result = fits ? REAL(fallocate)(file, mode, offset, size) : -1;
    end_change(status.st_ino);
    return result;
}
REPLACE_WITH_64(fallocate, on_fallocate);

static int on_posix_fallocate(int file, off_t offset, off_t size)
{
    struct stat status;
    if (!is_watched(file, &status))
        return REAL(posix_fallocate)(file, offset, size);
    bool fits = begin_resize(file, status.st_ino, offset + size, offset, 0);
    int result = fits ? REAL(posix_fallocate)(file, offset, size) : ENOSPC;
    end_change(status.st_ino);
    return result;
}
REPLACE_WITH_64(posix_fallocate, on_posix_fallocate);
