#include "runtime/reserve.h"

#include <errno.h>

/* Free space, in sixteenths of the reserve. */
enum { GONE_BELOW = 1, NONE_BELOW = 8, LOW_BELOW = 32, RESUME_FROM = 48, TIGHT_BELOW = 128 };

static bool measure(struct disk *disk, uint64_t reserve_bytes, uint64_t *sixteenths,
                    struct error *error)
{
    struct disk_space space = {0};
    bool ok = disk_check(disk->space(disk, &space), "measure", "the free space", error);
    *sixteenths = space.free / (reserve_bytes / 16);
    return ok;
}

static bool spend(struct disk *disk, struct error *error)
{
    int result = disk->remove(disk, DISK_RESERVE_FILE);
    return result == -ENOENT || disk_check(result, "delete", DISK_RESERVE_FILE, error);
}

bool reserve_make_room(struct disk *disk, uint64_t reserve_bytes, struct error *error)
{
    uint64_t left;
    if (!measure(disk, reserve_bytes, &left, error))
        return false;
    if (left < NONE_BELOW && !(spend(disk, error) && measure(disk, reserve_bytes, &left, error)))
        return false;
    return left >= GONE_BELOW ||
           FAIL(error, ERROR_FULL, "the disk is full, and its reserve is spent: free some space");
}

/* One that cannot be opened just now is better left alone. */
static bool is_whole(struct disk *disk, uint64_t reserve_bytes)
{
    int file = disk->open(disk, DISK_RESERVE_FILE, 0);
    if (file < 0)
        return file != -ENOENT;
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
    uint64_t left;
    if (!measure(disk, reserve_bytes, &left, error))
        return false;
    if (left >= LOW_BELOW && !is_whole(disk, reserve_bytes) &&
        !(restore(disk, reserve_bytes, error) && measure(disk, reserve_bytes, &left, error)))
        return false;
    if (left < NONE_BELOW)
        *room = left < GONE_BELOW && !is_whole(disk, reserve_bytes) ? ROOM_GONE : ROOM_NONE;
    else if (left < (*room >= ROOM_LOW ? RESUME_FROM : LOW_BELOW))
        *room = ROOM_LOW;
    else
        *room = left < TIGHT_BELOW ? ROOM_TIGHT : ROOM_AMPLE;
    return true;
}
