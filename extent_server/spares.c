/* Keeps a deleted piece's file for a moment, so that the next piece can be written over it. Handing
 * blocks back and asking for new ones is slow on thin disks, and can stall them for seconds.
 *
 * A spare keeps its old name, and is never one of the shelf's files. */
#include "extent_server/server.h"

/* It is longer while there are tasks, as deleting would slow a disk that is behind still more. */
#define KEPT_FOR (3 * SECOND)
#define KEPT_WHILE_BUSY_FOR (60 * SECOND)

enum { SPARES_MAX = 8 };

bool spares_keep(struct extent_server *server, uint64_t key)
{
    bool is_wanted = server->archive->tasks.count > 0 && server->spares.count < SPARES_MAX;
    if (is_wanted)
        vector_push(&server->spares, (struct spare){key, server->network->clock.now});
    return is_wanted;
}

bool spares_forget(struct extent_server *server, uint64_t key)
{
    for (size_t at = 0; at < server->spares.count; at++) {
        if (server->spares.items[at].key == key) {
            vector_remove(&server->spares, at);
            return true;
        }
    }
    return false;
}

static uint64_t take_oldest(struct extent_server *server)
{
    uint64_t key = server->spares.items[0].key;
    vector_shift(&server->spares);
    return key;
}

uint64_t spares_take(struct extent_server *server, uint64_t key)
{
    /* One of the same name must not outlast this, or its deletion would take the new piece. */
    if (spares_forget(server, key))
        return key;
    return server->spares.count > 0 ? take_oldest(server) : 0;
}

uint64_t spares_take_expired(struct extent_server *server)
{
    uint64_t span = server->archive->tasks.count > 0 ? KEPT_WHILE_BUSY_FOR : KEPT_FOR;
    bool has_expired = server->spares.count > 0 &&
                       clock_due(&server->network->clock, server->spares.items[0].since + span);
    return has_expired ? take_oldest(server) : 0;
}
