#include "reconfig/warden.h"

#include "base/memory.h"
#include "reconfig/plan.h"

/* A connection that ends means a process that has, unless it is dialled again at once. */
#define REDIAL_GRACE (15 * MILLISECOND)
/* When a whole cluster starts, some nodes have more to replay than others. */
#define START_GRACE (3 * SECOND)
#define BYPASS_FOR (60 * SECOND)

struct sighting {
    struct connection *connection;
    uint64_t since, grace; /* It is down once that much has passed. */
    enum health health;    /* As it last said. */
    u32_vector unreachable;
    uint64_t down_since, bypass_until;
    uint64_t hot_from, hot_bytes, room;
};

struct warden {
    struct host *host;
    struct ordering *ordering;
    uint64_t repair_delay;
    VECTOR(struct sighting) sightings; /* By node. Empty unless it leads. */
    uint64_t ballot;                   /* Of the leadership that they belong to. */
    uint64_t awaited_slot, layout_version, look_at;
    pulse_listener *listen;
    void *listener;
};

struct warden *warden_create(struct host *host, struct ordering *ordering, uint64_t repair_delay)
{
    struct warden *warden = NEW(struct warden);
    *warden = (struct warden){.host = host, .ordering = ordering, .repair_delay = repair_delay};
    return warden;
}

void warden_share_pulses(struct warden *warden, pulse_listener *listen, void *owner)
{
    warden->listen = listen;
    warden->listener = owner;
}

static void stand_down(struct warden *warden)
{
    vector_each (sighting, &warden->sightings) {
        if (sighting->connection)
            connection_abandon(sighting->connection);
        vector_free(&sighting->unreachable);
    }
    vector_free(&warden->sightings);
    warden->ballot = warden->awaited_slot = warden->look_at = 0;
}

void warden_destroy(struct warden *warden)
{
    stand_down(warden);
    free(warden);
}

/* Each node gets a moment to find a new leader, except the one whose silence caused the election.
 */
static void expect_nodes(struct warden *warden)
{
    const struct network *network = &warden->host->network;
    const struct paxos *paxos = ordering_paxos(warden->ordering);
    uint32_t predecessor = paxos_predecessor(paxos);
    uint64_t now = network->clock.now;
    if (warden->ballot != paxos_ballot(paxos))
        stand_down(warden);
    warden->ballot = paxos_ballot(paxos);
    for (uint32_t node = (uint32_t)warden->sightings.count; node < network->layout->nodes.count;
         node++) {
        const struct node_facts *facts = layout_node(network->layout, node);
        uint64_t grace = predecessor == NO_NODE ? START_GRACE : SUSPECT_AFTER;
        if (node == predecessor && node != network->self)
            grace = REDIAL_GRACE;
        vector_push(&warden->sightings,
                    (struct sighting){.since = now,
                                      .grace = grace,
                                      .health = facts->health,
                                      .down_since = NEVER,
                                      .bypass_until = facts->is_bypassed ? now + BYPASS_FOR : 0});
    }
}

static void take_pulse(struct warden *warden, struct sighting *sighting,
                       const struct msg_pulse *pulse)
{
    uint64_t now = warden->host->network.clock.now;
    if (sighting->grace > SUSPECT_AFTER || sighting->down_since != NEVER ||
        sighting->health != pulse->health ||
        sighting->unreachable.count + pulse->unreachable.count > 0)
        warden->look_at = 0;
    sighting->since = now;
    sighting->room = pulse->room;
    sighting->hot_from = pulse->hot_from;
    sighting->hot_bytes = pulse->hot_bytes;
    sighting->grace = SUSPECT_AFTER;
    sighting->health = MIN(pulse->health, HEALTH_DOWN);
    sighting->unreachable.count = 0;
    vector_append(&sighting->unreachable, pulse->unreachable.items, pulse->unreachable.count);
    vector_each (node, &pulse->unreachable)
        if (*node < warden->sightings.count && warden->sightings.items[*node].down_since == NEVER &&
            (layout_node(warden->host->network.layout, *node)->roles & ROLE_AGGREGATOR))
            warden->sightings.items[*node].bypass_until = now + BYPASS_FOR;
}

static void on_pulse(void *owner, struct connection *connection, const struct message *message,
                     struct slice body)
{
    (void)body;
    struct warden *warden = owner;
    if (message->type != MSG_PULSE || !paxos_is_leading(ordering_paxos(warden->ordering))) {
        connection_close(connection);
        return;
    }
    expect_nodes(warden);
    struct sighting *sighting = &warden->sightings.items[connection->peer];
    if (sighting->connection && sighting->connection != connection)
        connection_abandon(sighting->connection);
    sighting->connection = connection;
    take_pulse(warden, sighting, &message->pulse);
    if (warden->listen)
        warden->listen(warden->listener, connection->peer, &message->pulse);
    connection_send(connection, MESSAGE(MSG_PING));
}

static void on_closed(void *owner, struct connection *connection)
{
    struct warden *warden = owner;
    struct sighting *sighting = connection->peer < warden->sightings.count
                                    ? &warden->sightings.items[connection->peer]
                                    : NULL;
    if (!sighting || sighting->connection != connection)
        return;
    sighting->connection = NULL;
    uint64_t now = connection->network->clock.now;
    sighting->grace = MIN(sighting->grace, now - sighting->since + REDIAL_GRACE);
    warden->look_at = 0;
}

void warden_accept(struct warden *warden, struct connection *connection)
{
    static const struct handler handler = {.message = on_pulse, .closed = on_closed};
    if (connection->peer == NO_NODE) {
        connection_refuse_unexpected(connection);
        return;
    }
    /* A node pulses only once it has this, so one that can send but not hear counts as down. */
    connection_adopt(connection, &handler, warden);
    connection_send(connection, MESSAGE(MSG_ANSWER));
}

static struct observation observe(struct warden *warden, uint32_t node, struct clock *clock)
{
    struct sighting *sighting = &warden->sightings.items[node];
    const struct layout_node *known = &warden->host->network.layout->nodes.items[node];
    bool is_down = known->facts.standing >= NODE_LOST || sighting->health == HEALTH_DOWN ||
                   (!layout_is_emulated(warden->host->network.layout, node) &&
                    clock_waited(clock, sighting->since, sighting->grace));
    if (is_down)
        sighting->health = HEALTH_DOWN;
    sighting->down_since = is_down ? MIN(sighting->down_since, clock->now) : NEVER;
    return (struct observation){
        .health = sighting->health,
        .is_overdue = is_down && clock_due(clock, sighting->down_since + warden->repair_delay),
        .is_bypassed = !clock_due(clock, sighting->bypass_until),
        .address = known->address,
        .unreachable = SPAN_OF(&sighting->unreachable)};
}

static void report(struct host *host, const struct layout *layout, const struct msg_change *change)
{
    static const char *const healths[] = {"up", "full", "down: sealing its segments"};
    uint32_t node =
        change->node < layout->nodes.count ? layout_node(layout, change->node)->number : 0;
    uint32_t shard = layout_shard(layout, change->shard)->number;
    if (change->kind == CHANGE_SET_HEALTH)
        host->note(host, "node %u is %s", node, healths[change->value]);
    else if (change->kind == CHANGE_FINALIZE)
        host->note(host, "finalizing shard %u, and adding another", shard);
    else if (change->kind == CHANGE_REOPEN)
        host->note(host, "sealing shard %u, and reopening it with a replacement", shard);
    else if (change->kind == CHANGE_SET_JOINER && change->node != NO_NODE)
        host->note(host, "node %u is to copy a closed part of shard %u", node, shard);
    else if (change->kind == CHANGE_SET_VOTE)
        host->note(host, "node %u %s", node, change->value ? "gets a vote" : "gives up its vote");
    else if (change->kind == CHANGE_SET_BYPASS && change->value)
        host->note(host, "routing around aggregator %u, which not all can reach", node);
}

static void look(struct warden *warden, const struct layout *layout)
{
    struct clock clock = warden->host->network.clock;
    VECTOR(struct observation) seen = {0};
    struct plan plan;
    clock.wake = NEVER;
    for (uint32_t node = 0; node < layout->nodes.count; node++)
        vector_push(&seen, observe(warden, node, &clock));
    warden->layout_version = layout->version;
    warden->look_at = clock.wake;
    if (plan_next(layout, seen.items, &plan)) {
        report(warden->host, layout, &plan.change);
        warden->awaited_slot =
            ordering_propose(warden->ordering, MESSAGE(MSG_CHANGE, .change = plan.change));
    }
    vector_free(&seen);
}

void warden_advance(struct warden *warden)
{
    const struct layout *layout = &ordering_catalogue(warden->ordering)->layout;
    struct clock *clock = &warden->host->network.clock;
    if (!paxos_is_leading(ordering_paxos(warden->ordering))) {
        stand_down(warden);
        return;
    }
    expect_nodes(warden);
    if (!ordering_can_propose(warden->ordering) ||
        ordering_applied(warden->ordering) < warden->awaited_slot)
        return;
    if (warden->layout_version != layout->version || clock->now >= warden->look_at)
        look(warden, layout);
    clock_wake_at(clock, warden->look_at);
}

bool warden_is_overdue(const struct warden *warden, uint32_t node)
{
    uint64_t since =
        node < warden->sightings.count ? warden->sightings.items[node].down_since : NEVER;
    return since != NEVER && warden->host->network.clock.now - since >= warden->repair_delay;
}

uint64_t warden_room(const struct warden *warden, uint32_t node)
{
    return node < warden->sightings.count ? warden->sightings.items[node].room : 0;
}

double warden_bytes_a_position(const struct warden *warden)
{
    const struct catalogue *catalogue = ordering_catalogue(warden->ordering);
    double sum = 0;
    vector_each (sighting, &warden->sightings)
        if (sighting->hot_from <= catalogue->tail)
            sum += (double)sighting->hot_bytes / (double)(catalogue->tail + 1 - sighting->hot_from);
    return sum / catalogue->layout.copies;
}
