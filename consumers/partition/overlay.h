/* What an owner's writes in flight will have done, for the commands behind them to see. */
#pragma once

#include "consumers/partition/writes.h"

struct overlay;

struct overlay *overlay_create(void);
void overlay_destroy(struct overlay *overlay);

/* Takes the writes of this flight, and empties them. Flights' numbers rise. */
void overlay_add(struct overlay *overlay, uint64_t flight, writes *pending);
/* Forgets those that the store has by now: up to this flight's. */
void overlay_forget(struct overlay *overlay, uint64_t flight);
/* Finds the first key at or after this one. What it gives lasts until the overlay changes. */
bool overlay_find(struct overlay *overlay, struct slice from, struct slice *key,
                  struct slice *value);
