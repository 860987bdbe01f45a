/* Keeps a disk from filling. A ballast file holds some space back until a write needs it: that
 * leaves room to commit a trim, even if another program has taken all there was. */
#pragma once

#include "runtime/disk.h"

/* Each level implies those before it. */
enum room {
    ROOM_AMPLE,
    ROOM_TIGHT, /* Keep no spare files. */
    ROOM_LOW,   /* Take no new records. */
    ROOM_NONE,  /* Copy no old ones either. */
    ROOM_GONE,  /* Even the ballast is spent: write nothing that can wait. */
};

/* Measures the room, given what it last was, and restores the ballast if it can. It blocks. */
bool reserve_tend(struct disk *disk, uint64_t reserve_bytes, enum room *room, struct error *error);

/* For writes that cannot be tried again: deletes the ballast first if space is short, and fails
 * with ERROR_FULL if even that leaves none. */
bool reserve_make_room(struct disk *disk, uint64_t reserve_bytes, struct error *error);
