#include "runtime/disk.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/checksum.h"
#include "base/limits.h"
#include "base/memory.h"

#define HUGE_PAGE (2 * MIB)

/* Starts each half of a checked file. The halves are equal, and share no block. */
struct checked_header {
    uint32_t format, checksum;
    uint64_t size;
};

enum { CHECKED_FORMAT = 2 };

void *disk_allocate(size_t size)
{
    if (size < HUGE_PAGE)
        return allocate_aligned(DISK_BLOCK, size);
    /* Direct I/O pins each page, and sends the device one segment for each. */
    void *memory = allocate_aligned(HUGE_PAGE, size);
    (void)madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

/* Aligned by hand: glibc cannot reuse an aligned block for another of its size, and the heap grows.
 */
struct slice disk_buffer(size_t size)
{
    size_t alignment = size < HUGE_PAGE ? DISK_BLOCK : HUGE_PAGE,
           padded = round_up(size, alignment);
    struct slice whole = slice_adopt(reallocate(NULL, padded + alignment), padded + alignment);
    struct slice buffer = slice_part(whole, -(uintptr_t)whole.data % alignment, size);
    if (alignment == HUGE_PAGE)
        (void)madvise((void *)buffer.data, padded, MADV_HUGEPAGE);
    return buffer;
}

bool disk_check(int64_t result, const char *action, const char *name, struct error *error)
{
    if (result >= 0)
        return true;
    return FAIL(error, result == -ENOENT ? ERROR_NOT_FOUND : ERROR_UNAVAILABLE, "cannot %s %s: %s",
                action, name, strerror((int)-result));
}

/* Also true if there is no reserve: another thread may have deleted it a moment ago. */
static bool made_room(struct disk *disk, int result)
{
    if (result != -ENOSPC)
        return false;
    (void)disk->remove(disk, DISK_RESERVE_FILE);
    return true;
}

int disk_open(struct disk *disk, const char *name, int flags)
{
    int result = disk->open(disk, name, flags);
    return made_room(disk, result) ? disk->open(disk, name, flags) : result;
}

int disk_write(struct disk *disk, int file, const void *data, size_t size, uint64_t offset)
{
    int result = disk->write(disk, file, data, size, offset);
    return made_room(disk, result) ? disk->write(disk, file, data, size, offset) : result;
}

int disk_rename(struct disk *disk, const char *from, const char *to)
{
    int result = disk->rename(disk, from, to);
    return made_room(disk, result) ? disk->rename(disk, from, to) : result;
}

static int64_t read_whole(struct disk *disk, int file, struct slice *content)
{
    int64_t size = disk->size(disk, file);
    if (size < 0)
        return size;
    size_t padded = round_up((size_t)size, DISK_BLOCK);
    void *data = disk_allocate(padded);
    size = disk->read(disk, file, data, padded, 0);
    if (size < 0)
        free(data);
    else
        *content = slice_adopt(data, (size_t)size);
    return size;
}

bool disk_load(struct disk *disk, const char *name, struct slice *content, struct error *error)
{
    int file = disk->open(disk, name, DISK_DIRECT);
    if (!disk_check(file, "open", name, error))
        return false;
    bool ok = disk_check(disk->sync(disk, file), "sync", name, error) &&
              disk_check(read_whole(disk, file, content), "read", name, error);
    disk->close(disk, file);
    return ok;
}

static void read_block_or_zeros(struct disk *disk, int file, uint8_t *block, uint64_t offset)
{
    size_t count = (size_t)MAX(disk->read(disk, file, block, DISK_BLOCK, offset), 0);
    memset(block + count, 0, DISK_BLOCK - count);
}

static int write_unaligned(struct disk *disk, int file, struct slice bytes, uint64_t offset)
{
    size_t lead = offset % DISK_BLOCK, padded = round_up(lead + bytes.size, DISK_BLOCK);
    uint64_t start = offset - lead;
    uint8_t *blocks = disk_allocate(padded);
    if (lead > 0)
        read_block_or_zeros(disk, file, blocks, start);
    if (lead + bytes.size < padded)
        read_block_or_zeros(disk, file, blocks + padded - DISK_BLOCK, start + padded - DISK_BLOCK);
    vector_copy(blocks + lead, bytes.data, bytes.size);
    int result = disk_write(disk, file, blocks, padded, start);
    free(blocks);
    return result;
}

bool disk_overwrite(struct disk *disk, const char *name, uint64_t offset, struct slice bytes,
                    enum disk_need need, struct error *error)
{
    int file = disk->open(disk, name, DISK_DIRECT);
    if (!disk_check(file, "open", name, error))
        return false;
    int result = write_unaligned(disk, file, bytes, offset);
    bool ok = (result == -ENOSPC && need == DISK_IF_ROOM) ||
              (disk_check(result, "write", name, error) &&
               disk_check(disk->sync(disk, file), "sync", name, error));
    disk->close(disk, file);
    return ok;
}

bool disk_save(struct disk *disk, const char *name, const struct slice *parts, size_t part_count,
               struct error *error)
{
    char draft[64];
    snprintf(draft, sizeof draft, "%s.new", name);
    int file = disk_open(disk, draft, DISK_CREATE);
    if (!disk_check(file, "create", draft, error))
        return false;

    bool ok = true;
    for (size_t i = 0, offset = 0; ok && i < part_count; offset += parts[i++].size)
        ok = disk_check(disk_write(disk, file, parts[i].data, parts[i].size, offset), "write",
                        draft, error);
    ok = ok && disk_check(disk->sync(disk, file), "sync", draft, error);
    disk->close(disk, file);
    return ok && disk_check(disk_rename(disk, draft, name), "rename", draft, error) &&
           disk_check(disk->sync_directory(disk), "sync the directory of", name, error);
}

bool disk_save_checked(struct disk *disk, const char *name, struct slice content,
                       struct error *error)
{
    static const uint8_t zeros[DISK_BLOCK];
    struct checked_header fields = {CHECKED_FORMAT, checksum(0, content.data, content.size),
                                    content.size};
    struct slice header = slice_borrow(&fields, sizeof fields);
    size_t size = header.size + content.size;
    struct slice padding = slice_borrow(zeros, round_up(size, DISK_BLOCK) - size);
    struct slice parts[] = {header, content, padding, header, content, padding};
    return disk_save(disk, name, parts, LENGTH(parts), error);
}

/* Sets `content` only if the half is intact. */
static bool unwrap(struct slice half, struct slice *content)
{
    struct checked_header header;
    if (half.size < sizeof header)
        return false;
    memcpy(&header, half.data, sizeof header);
    if (header.format != CHECKED_FORMAT || header.size > half.size - sizeof header ||
        header.checksum != checksum(0, half.data + sizeof header, header.size))
        return false;
    *content = slice_part(half, sizeof header, header.size);
    return true;
}

bool disk_load_checked(struct disk *disk, const char *name, struct slice *content,
                       struct error *error)
{
    struct slice file, found = {0};
    if (!disk_load(disk, name, &file, error))
        return false;
    size_t size = file.size / (2 * DISK_BLOCK) * DISK_BLOCK;
    struct slice first = slice_part(file, 0, size), second = slice_part(file, size, size);
    bool has_second = unwrap(second, &found), has_first = unwrap(first, &found);
    bool ok = has_first || has_second ||
              FAIL(error, ERROR_DAMAGED, "%s is damaged, or was written by another version", name);
    if (has_first != has_second)
        ok = disk_overwrite(disk, name, has_first ? size : 0, has_first ? first : second,
                            DISK_IF_ROOM, error);
    if (ok)
        *content = found;
    else
        slice_release(&file);
    return ok;
}
