/* Connections, and the routing of events to the acceptor, the candidate and the leader. */
#include "base/memory.h"
#include "paxos/voter.h"

struct peer *find_peer(struct paxos *paxos, uint32_t node)
{
    for (size_t i = 0; i < paxos->peer_count; i++)
        if (paxos->peers[i].node == node)
            return &paxos->peers[i];
    return NULL;
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    struct paxos *paxos = owner;
    struct peer *from = find_peer(paxos, connection->peer);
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
    if (connection != paxos->from_leader)
        return;
    /* A killed leader's sockets close at once, so there is no need to wait out its silence. */
    paxos->from_leader = NULL;
    election_postpone(paxos, 0);
}

void paxos_accept_connection(struct paxos *paxos, struct connection *connection)
{
    static const struct handler handler = {.message = on_message, .closed = on_closed};
    struct peer *peer = find_peer(paxos, connection->peer);
    if (!peer || peer == paxos->self) {
        connection_refuse_unexpected(connection);
        return;
    }
    connection_adopt(connection, &handler, paxos);
    link_hurry(&peer->link);
}

struct paxos *paxos_open(struct host *host, const struct paxos_options *options,
                         const struct paxos_machine *machine, void *owner, struct error *error)
{
    static const struct handler send_only = {0};
    struct network *network = &host->network;
    struct paxos *paxos = NEW(struct paxos);
    *paxos = (struct paxos){.host = host,
                            .clock = &network->clock,
                            .options = *options,
                            .machine = machine,
                            .owner = owner};
    vector_each (node, &network->layout->voters) {
        struct peer *peer = &paxos->peers[paxos->peer_count++];
        peer->node = *node;
        link_init(&peer->link, network, SERVICE_PAXOS, &send_only, paxos, node, 1);
    }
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
    free(paxos);
}

void paxos_advance(struct paxos *paxos)
{
    for (size_t i = 0; i < paxos->peer_count; i++)
        if (&paxos->peers[i] != paxos->self)
            link_advance(&paxos->peers[i].link);
    acceptor_advance(paxos);
    election_advance(paxos);
    leader_advance(paxos);
}

void paxos_flush(struct paxos *paxos)
{
    leader_send(paxos);
    log_compact_if_due(paxos);
    journal_advance(paxos->journal);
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
