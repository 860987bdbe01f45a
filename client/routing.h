/* Which open shard takes a producer's append. */
#pragma once

#include "wire/layout.h"

/* `number` is the shard that was asked for, or NO_SHARD. Without such a shard open, each producer
 * has a favourite among those that work, which changes as seldom as it can. Returns an id. */
uint32_t route_append(const struct layout *layout, uint64_t producer, uint32_t number);
