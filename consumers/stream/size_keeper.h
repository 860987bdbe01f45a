/* Retention by size: a consumer that counts the bytes of each topic that has such a limit, and
 * trims what lies before the newest of them. It is sent only tallies, and can count afresh at any
 * time, so it keeps nothing on disk. Each storage node has a member, which rests while there is no
 * limit. */
#pragma once

#include "ordering/archive.h"
#include "wire/network.h"

struct size_keeper;

/* It borrows the node's copy of the catalogue. */
struct size_keeper *size_keeper_create(struct network *network, const struct archive *archive,
                                       const struct trims *trims);
void size_keeper_destroy(struct size_keeper *keeper);
void size_keeper_advance(struct size_keeper *keeper);
