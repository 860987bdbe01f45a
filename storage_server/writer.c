/* The segments that this process writes: a shared one in each open shard, and private ones.
 *
 * A segment has one writer for one process lifetime. We know ours by the nonce that we opened it
 * with, and have any other that is in our name sealed. */
#include "storage_server/server.h"

static bool reaches_quorum(struct replica *replica)
{
    const struct layout *layout = replica->server->network->layout;
    uint32_t reached = 0;
    for (uint32_t column = 0; column < layout->copies; column++)
        reached +=
            layout_node(layout, layout_server(layout, replica->shard, column))->health ==
                HEALTH_UP &&
            ((int)column == replica->column || !link_is_broken(column_link(replica, column)));
    return reached > layout->failures;
}

/* An idle segment would weigh on every cut. */
static void seal_deserted(struct replica *replica)
{
    vector_each (item, &replica->segments) {
        struct segment *segment = *item;
        if (!segment->is_own || !segment->is_deserted || segment->pending.count > 0)
            continue;
        writer_give_up(replica, segment);
        link_send(&replica->server->to_catalogue,
                  MESSAGE(MSG_SEAL, .seal = {replica->shard, segment->id}));
    }
}

void writer_advance(struct replica *replica)
{
    seal_deserted(replica);
    const struct network *network = replica->server->network;
    bool can_write = !replica->is_closed &&
                     layout_node(network->layout, network->self)->health == HEALTH_UP &&
                     reaches_quorum(replica);
    if (can_write == replica->can_write)
        return;
    replica->can_write = can_write;
    replica->server->wants_sync = replica->server->has_ungranted_session = true;
}

void writer_give_up(struct replica *replica, struct segment *segment)
{
    if (!segment->is_own)
        return;
    segment->is_own = false;
    sessions_end_all(replica, segment);
    if (segment == replica->shared) {
        struct host *host = replica->server->host;
        host->note(host, "its segment in shard %u is sealed",
                   layout_shard(host->network.layout, replica->shard)->number);
        replica->shared = NULL;
        replica->shared_nonce = random_next(&replica->server->network->random);
    }
}

static void adopt(struct replica *replica, struct segment *segment,
                  const struct segment_facts *facts, string_span allowed)
{
    if (facts->claim) {
        segment->is_own = sessions_offer_segment(replica, segment, facts->nonce, allowed);
    } else if (facts->nonce == replica->shared_nonce) {
        segment->is_own = true;
        replica->shared = segment;
    }
}

void writer_on_sync(struct replica *replica, const struct msg_ordered *catalogue)
{
    struct storage_server *server = replica->server;
    uint32_t self = server->network->self;
    size_t next = 0;
    vector_each (facts, &catalogue->segments) {
        string_span allowed = {facts->topics ? catalogue->allowed.items + next : NULL,
                               facts->topics};
        next += facts->topics;
        if (facts->shard != replica->shard || facts->writer != self)
            continue;
        struct segment *segment = replica_find_segment(replica, facts->id);
        if (!replica->can_write)
            writer_give_up(replica, segment);
        else if (!segment->is_own)
            adopt(replica, segment, facts, allowed);
        if (!segment->is_own)
            link_send(&server->to_catalogue, MESSAGE(MSG_SEAL, .seal = {facts->shard, facts->id}));
    }
    if (replica->can_write && !replica->shared)
        link_send(&server->to_catalogue,
                  MESSAGE(MSG_OPEN, .open = {replica->shard, self, replica->shared_nonce}));
}
