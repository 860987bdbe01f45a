/* Keeps a disk from filling. A ballast file holds some space back, and is deleted when the rest
 * runs short: that leaves room to commit a trim, even if another program took all there was. */
#pragma once

#include "runtime/disk.h"

/* Each level implies those before it. */
enum room {
    ROOM_AMPLE,
    ROOM_TIGHT, /* Keep no spare files. */
    ROOM_LOW,   /* Take no new records. */
    ROOM_NONE,  /* Copy no old ones either. */
};

/* Measures the room, and creates or deletes the ballast to suit. It blocks. */
bool reserve_tend(struct disk *disk, uint64_t reserve_bytes, enum room *room, struct error *error);

/* Only deletes it, if need be: before a write that could not be tried again. */
bool reserve_spend_if_short(struct disk *disk, uint64_t reserve_bytes, struct error *error);
