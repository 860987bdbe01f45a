#include "runtime/disk.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/checksum.h"
#include "base/limits.h"
#include "base/memory.h"

#define HUGE_PAGE (2 * MIB)

struct checked_header {
    uint32_t format, checksum;
    uint64_t size;
};

enum { CHECKED_FORMAT = 1 };

void *disk_allocate(size_t size)
{
    if (size < 2 * HUGE_PAGE)
        return allocate_aligned(DISK_BLOCK, size);
    /* Direct I/O pins each page, and sends the device one segment for each. */
    void *memory = allocate_aligned(HUGE_PAGE, size);
    (void)madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

bool disk_check(int64_t result, const char *action, const char *name, struct error *error)
{
    if (result >= 0)
        return true;
    return FAIL(error, result == -ENOENT ? ERROR_NOT_FOUND : ERROR_UNAVAILABLE, "cannot %s %s: %s",
                action, name, strerror((int)-result));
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

bool disk_save(struct disk *disk, const char *name, const struct slice *parts, size_t part_count,
               struct error *error)
{
    char draft[64];
    snprintf(draft, sizeof draft, "%s.new", name);
    int file = disk->open(disk, draft, DISK_CREATE);
    if (!disk_check(file, "create", draft, error))
        return false;

    bool ok = true;
    for (size_t i = 0, offset = 0; ok && i < part_count; offset += parts[i++].size)
        ok = disk_check(disk->write(disk, file, parts[i].data, parts[i].size, offset), "write",
                        draft, error);
    ok = ok && disk_check(disk->sync(disk, file), "sync", draft, error);
    disk->close(disk, file);
    return ok && disk_check(disk->rename(disk, draft, name), "rename", draft, error) &&
           disk_check(disk->sync_directory(disk), "sync the directory of", name, error);
}

bool disk_save_checked(struct disk *disk, const char *name, struct slice content,
                       struct error *error)
{
    struct checked_header header = {CHECKED_FORMAT, checksum(0, content.data, content.size),
                                    content.size};
    struct slice parts[] = {slice_borrow(&header, sizeof header), content};
    return disk_save(disk, name, parts, LENGTH(parts), error);
}

bool disk_load_checked(struct disk *disk, const char *name, struct slice *content,
                       struct error *error)
{
    struct slice file;
    if (!disk_load(disk, name, &file, error))
        return false;
    struct checked_header header = {0};
    if (file.size >= sizeof header)
        memcpy(&header, file.data, sizeof header);
    if (header.format == CHECKED_FORMAT && header.size <= file.size - sizeof header &&
        header.checksum == checksum(0, file.data + sizeof header, header.size)) {
        *content = slice_part(file, sizeof header, header.size);
        return true;
    }
    slice_release(&file);
    return FAIL(error, ERROR_DAMAGED, "%s is damaged, or was written by a newer cutlog", name);
}
