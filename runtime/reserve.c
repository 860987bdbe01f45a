#include "runtime/reserve.h"

#include <errno.h>

/* Free space, in reserves. The ballast comes back only well above where it went. */
enum { LOW_BELOW = 2, RESTORE_FROM = 4, TIGHT_BELOW = 8 };

static bool measure(struct disk *disk, uint64_t *free_bytes, struct error *error)
{
    struct disk_space space = {0};
    bool ok = disk_check(disk->space(disk, &space), "measure", "the free space", error);
    *free_bytes = space.free;
    return ok;
}

static bool spend(struct disk *disk, struct error *error)
{
    int result = disk->remove(disk, DISK_RESERVE_FILE);
    return result == -ENOENT || disk_check(result, "delete", DISK_RESERVE_FILE, error);
}

bool reserve_spend_if_short(struct disk *disk, uint64_t reserve_bytes, struct error *error)
{
    uint64_t free_bytes;
    return measure(disk, &free_bytes, error) &&
           (free_bytes >= LOW_BELOW * reserve_bytes || spend(disk, error));
}

static bool is_whole(struct disk *disk, uint64_t reserve_bytes)
{
    int file = disk->open(disk, DISK_RESERVE_FILE, 0);
    if (file < 0)
        return false;
    int64_t size = disk->size(disk, file);
    disk->close(disk, file);
    return size >= (int64_t)reserve_bytes;
}

/* Another program may take the space first, which is no error. */
static bool restore(struct disk *disk, uint64_t reserve_bytes, struct error *error)
{
    int file = disk->open(disk, DISK_RESERVE_FILE, DISK_CREATE);
    int result = file < 0 ? file : disk->allocate(disk, file, reserve_bytes);
    if (file >= 0)
        disk->close(disk, file);
    return result == -ENOSPC ? spend(disk, error)
                             : disk_check(result, "create", DISK_RESERVE_FILE, error);
}

bool reserve_tend(struct disk *disk, uint64_t reserve_bytes, enum room *room, struct error *error)
{
    uint64_t free_bytes;
    if (!reserve_spend_if_short(disk, reserve_bytes, error) || !measure(disk, &free_bytes, error))
        return false;
    if (free_bytes >= RESTORE_FROM * reserve_bytes && !is_whole(disk, reserve_bytes) &&
        !restore(disk, reserve_bytes, error))
        return false;
    if (is_whole(disk, reserve_bytes))
        *room = free_bytes < TIGHT_BELOW * reserve_bytes ? ROOM_TIGHT : ROOM_AMPLE;
    else
        *room = free_bytes < reserve_bytes / 2 ? ROOM_NONE : ROOM_LOW;
    return true;
}
