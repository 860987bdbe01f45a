/* Connections, and the routing of events to the acceptor, the candidate and the leader. */
#include "base/memory.h"
#include "paxos/voter.h"

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct paxos *paxos = owner;
    struct peer *from = find_peer(paxos, connection->peer);
    if (from->inbound != connection) {
        from->inbound = connection;
        link_hurry(&from->link);
        link_advance(&from->link);
    }
    switch (message->type) {
    case MSG_PROBE:
        on_probe(paxos, from, &message->probe);
        break;
    case MSG_SUPPORT:
        on_support(paxos, from, &message->support);
        break;
    case MSG_PREPARE:
        on_prepare(paxos, from, &message->prepare);
        break;
    case MSG_PROMISE:
        if (!on_promise(paxos, from, &message->promise, body))
            connection_refuse_unexpected(connection);
        break;
    case MSG_ACCEPT:
    case MSG_HEARTBEAT:
    case MSG_SNAPSHOT:
        on_leader_message(paxos, from, connection, message, body);
        break;
    case MSG_ACCEPTED:
        on_accepted(paxos, from, &message->accepted);
        break;
    case MSG_REJECT:
        on_reject(paxos, &message->reject);
        break;
    default:
        connection_refuse_unexpected(connection);
    }
}

static void on_closed(void *owner, struct connection *connection)
{
    struct paxos *paxos = owner;
    vector_each (peer, &paxos->peers)
        if ((*peer)->inbound == connection)
            (*peer)->inbound = NULL;
    if (connection != paxos->from_leader)
        return;
    /* A killed leader's sockets close at once, so there is no need to wait out its silence. */
    paxos->from_leader = NULL;
    election_postpone(paxos, 0);
}

void paxos_accept_connection(struct paxos *paxos, struct connection *connection)
{
    static const struct handler handler = {.message = on_message, .closed = on_closed};
    if (connection->peer == NO_NODE || connection->peer == paxos->self->node)
        connection_refuse_unexpected(connection);
    else
        connection_adopt(connection, &handler, paxos);
}

struct paxos *paxos_open(struct host *host, const struct paxos_options *options,
                         const struct paxos_machine *machine, void *owner, struct error *error)
{

    struct network *network = &host->network;
    struct paxos *paxos = NEW(struct paxos);
    *paxos = (struct paxos){.host = host,
                            .clock = &network->clock,
                            .options = *options,
                            .machine = machine,
                            .owner = owner,
                            .followed = NO_NODE};
    paxos->self = find_peer(paxos, network->self);
    if (!log_recover(paxos, error)) {
        paxos_destroy(paxos);
        return NULL;
    }
    election_postpone(paxos, 0);
    return paxos;
}

void paxos_destroy(struct paxos *paxos)
{
    if (paxos->journal)
        journal_destroy(paxos->journal);
    slots_free(&paxos->slots);
    slots_free(&paxos->recovered);
    vector_each (peer, &paxos->peers)
        free(*peer);
    vector_free(&paxos->peers);
    free(paxos);
}

void paxos_advance(struct paxos *paxos)
{
    vector_each (item, &paxos->peers) {
        struct peer *peer = *item;
        if (peer != paxos->self && (peer->inbound || (peer->votes && paxos->self->votes)))
            link_advance(&peer->link);
    }
    acceptor_advance(paxos);
    election_advance(paxos);
    leader_advance(paxos);
}

void paxos_flush(struct paxos *paxos)
{
    leader_send(paxos);
    log_compact_if_due(paxos);
    journal_advance(paxos->journal);
    /* Last, so that a large cut is applied while the disk takes the next. */
    acceptor_learn(paxos);
}

bool paxos_is_leading(const struct paxos *paxos)
{
    return paxos->leading;
}

uint32_t paxos_leader(const struct paxos *paxos)
{
    if (paxos->stance == PROPOSING)
        return paxos->self->node;
    return paxos->from_leader ? paxos->from_leader->peer : NO_NODE;
}

uint64_t paxos_leader_heard_at(const struct paxos *paxos)
{
    return paxos->leader_heard_at;
}

bool paxos_is_voter(const struct paxos *paxos)
{
    return paxos->self->votes;
}

uint32_t paxos_predecessor(const struct paxos *paxos)
{
    return paxos->followed;
}

uint64_t paxos_ballot(const struct paxos *paxos)
{
    return paxos->ballot;
}
