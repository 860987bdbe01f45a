/* What an owner's writes in flight will have done, for the commands behind them to see. As nobody
 * else changes the partition, it also goes on knowing the keys that commands look up. */
#pragma once

#include "consumers/partition/writes.h"

struct overlay;

/* The seed is secret, as clients choose the keys. */
struct overlay *overlay_create(uint64_t seed);
void overlay_destroy(struct overlay *overlay);

/* Takes the writes of this flight, and empties them. Flights' numbers rise. */
void overlay_add(struct overlay *overlay, uint64_t flight, writes *pending);
/* Lets go of those that the store has by now, up to this flight's, but for so many bytes of the
 * keys that have been looked up. */
void overlay_forget(struct overlay *overlay, uint64_t flight, size_t kept_bytes);

/* What these give lasts until the overlay forgets, or is added to. */
bool overlay_get(struct overlay *overlay, struct slice key, struct slice *value);
/* Finds the first key in flight at or after this one. */
bool overlay_find(struct overlay *overlay, struct slice from, struct slice *key,
                  struct slice *value);
