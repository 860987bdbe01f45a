/* Connections for the leader that have reached another voter.
 *
 * They wait until it leads, or has heard from the leader since they came. A redirect any sooner
 * could name a leader that has just frozen, and cost them a second timeout. */
#include <utlist.h>

#include "base/memory.h"
#include "ordering/internal.h"

/* This voter may be the one that is cut off. */
#define WAIT_MAX (2 * SUSPECT_AFTER)

struct visitor {
    struct ordering *ordering;
    struct connection *connection;
    enum service service;
    uint64_t came_at;
    struct visitor *prev, *next;
};

static void leave(void *owner, struct connection *connection)
{
    struct visitor *visitor = owner;
    connection_adopt(connection, NULL, NULL);
    DL_DELETE(visitor->ordering->lobby, visitor);
    free(visitor);
}

static bool has_room(void *owner)
{
    (void)owner;
    return false;
}

static void redirect(struct connection *connection, uint32_t leader)
{
    connection_close_with(connection, MESSAGE(MSG_REDIRECT, .redirect = {leader}));
}

bool ordering_leads_or_defers(struct ordering *ordering, struct connection *connection,
                              enum service service)
{
    static const struct handler handler = {.closed = leave, .has_room = has_room};
    struct network *network = connection->network;
    if (paxos_is_leading(ordering->paxos))
        return true;
    if (!paxos_is_voter(ordering->paxos)) {
        redirect(connection, network->leader);
        return false;
    }
    struct visitor *visitor = NEW(struct visitor);
    *visitor = (struct visitor){ordering, connection, service, network->clock.now};
    DL_APPEND(ordering->lobby, visitor);
    connection_adopt(connection, &handler, visitor);
    return false;
}

void lobby_advance(struct ordering *ordering)
{
    struct network *network = &ordering->host->network;
    const struct paxos *paxos = ordering->paxos;
    struct visitor *visitor, *after;
    DL_FOREACH_SAFE (ordering->lobby, visitor, after) {
        struct connection *connection = visitor->connection;
        enum service service = visitor->service;
        bool has_heard = paxos_leader_heard_at(paxos) > visitor->came_at;
        if (paxos_is_leading(paxos)) {
            leave(visitor, connection);
            network->accept(network->owner, connection, service);
        } else if (has_heard || clock_due(&network->clock, visitor->came_at + WAIT_MAX)) {
            leave(visitor, connection);
            redirect(connection, has_heard ? paxos_leader(paxos) : NO_NODE);
        }
    }
}
