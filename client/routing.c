#include "client/routing.h"

#include "base/random.h"

uint32_t route_append(const struct layout *layout, uint64_t producer, uint32_t number)
{
    uint32_t best = layout_find_shard(layout, number);
    if (best != NO_SHARD)
        return best;
    /* Rendezvous hashing, with the top bit for being writable. */
    uint64_t best_score = 0;
    for (uint32_t id = 0; id < layout->shards.count; id++) {
        const struct layout_shard *shard = layout_shard(layout, id);
        uint64_t score = random_next(&(struct random){producer + shard->number}) >> 1 |
                         (uint64_t)layout_is_writable(layout, id) << 63;
        if (shard->state == SHARD_OPEN && score >= best_score) {
            best = id;
            best_score = score;
        }
    }
    return best;
}
