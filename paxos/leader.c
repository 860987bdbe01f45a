/* Phase 2a of "Paxos Made Simple", pipelined, with catch-up and rounds that confirm leadership. */
#include "base/check.h"
#include "base/quorum.h"
#include "paxos/voter.h"

#define PEER_BACKLOG_MAX (4 * MIB)
/* A leader that a majority has not answered for this long lets its clients go elsewhere. */
#define QUORUM_TIMEOUT (4 * LEADER_TIMEOUT)

/* What a majority has reached in the uint64_t at this offset of struct peer. */
static uint64_t majority_value(const struct paxos *paxos, size_t field)
{
    uint64_t values[VOTERS_MAX + 1];
    for (size_t i = 0; i < paxos->voter_count; i++)
        memcpy(&values[i], (const char *)paxos->voters[i] + field, sizeof *values);
    return quorum_value(values, paxos->voter_count, majority(paxos));
}

void leader_begin(struct paxos *paxos)
{
    paxos->stance = PROPOSING;
    paxos->round = paxos->wanted_round = paxos->heartbeat_at = 0;
    for (size_t i = 0; i < paxos->voter_count; i++) {
        struct peer *peer = paxos->voters[i];
        peer->sent = paxos->chosen;
        peer->synced = peer->round = 0;
        peer->heard_at = paxos->clock->now;
        peer->agreed = false;
    }
    vector_each (slot, &paxos->recovered)
        if (!paxos->is_at_barrier)
            paxos_propose(paxos, slot->value);
    slots_free(&paxos->recovered);
    paxos->own_first_slot =
        paxos->is_at_barrier ? UINT64_MAX : paxos_propose(paxos, (struct slice){0});
}

bool paxos_can_propose(const struct paxos *paxos)
{
    return paxos->stance == PROPOSING && !paxos->is_at_barrier;
}

uint64_t paxos_propose(struct paxos *paxos, struct slice value)
{
    CHECK(paxos_can_propose(paxos));
    paxos->is_at_barrier = paxos->machine->is_barrier(value);
    acceptor_vote(paxos, value);
    return paxos->received;
}

uint64_t paxos_in_flight(const struct paxos *paxos)
{
    return paxos->received - paxos->chosen;
}

void on_accepted(struct paxos *paxos, struct peer *from, const struct msg_accepted *accepted)
{
    if (paxos->stance != PROPOSING || accepted->ballot != paxos->ballot)
        return;
    from->agreed = true;
    from->heard_at = paxos->clock->now;
    from->wall_offset = (int64_t)((uint64_t)accepted->wall - paxos->clock->now);
    from->synced = MAX(from->synced, accepted->synced);
    from->round = MAX(from->round, accepted->round);
    if (accepted->behind)
        from->sent = MIN(from->sent, accepted->received);
}

void leader_advance(struct paxos *paxos)
{
    if (paxos->stance != PROPOSING)
        return;
    paxos->self->synced = paxos->synced;
    paxos->self->heard_at = paxos->clock->now;
    uint64_t chosen = majority_value(paxos, offsetof(struct peer, synced));
    log_apply_through(paxos, MIN(chosen, paxos->received));

    if (paxos->stance != PROPOSING)
        return;
    if (!paxos->leading && paxos->chosen >= paxos->own_first_slot) {
        paxos->leading = true;
        paxos->machine->leadership_changed(paxos->owner);
    }
    uint64_t heard_at = majority_value(paxos, offsetof(struct peer, heard_at));
    if (paxos->clock->now - MAX(heard_at, paxos->clock->resumed_at) > QUORUM_TIMEOUT) {
        step_down(paxos);
        clock_wake_at(paxos->clock, paxos->campaign_at);
    }
}

/* Its followers learn what was chosen, and campaign when their connections end. */
void leader_abdicate(struct paxos *paxos)
{
    for (size_t i = 0; i < paxos->voter_count; i++) {
        struct peer *peer = paxos->voters[i];
        if (peer->link.connection)
            connection_close_with(
                peer->link.connection,
                MESSAGE(MSG_HEARTBEAT,
                        .heartbeat = {paxos->ballot, peer->sent, paxos->chosen, paxos->round}));
    }
}

void send_snapshot(struct paxos *paxos, struct peer *peer, uint64_t ballot)
{
    byte_vector state = {0};
    paxos->machine->snapshot(paxos->owner, &state);
    struct slice body = slice_take(&state);
    link_send_with(&peer->link, MESSAGE(MSG_SNAPSHOT, .snapshot = {ballot, paxos->chosen}), &body,
                   1);
    slice_release(&body);
    peer->sent = paxos->chosen;
}

/* A chosen slot goes out like any other: no ballot can propose a different value for it. */
static void send_slots(struct paxos *paxos, struct peer *peer)
{
    while (peer->sent < paxos->received && link_has_room(&peer->link, PEER_BACKLOG_MAX)) {
        if (peer->sent < paxos->compacted) {
            send_snapshot(paxos, peer, paxos->ballot);
            continue;
        }
        peer->sent++;
        link_send_with(&peer->link,
                       MESSAGE(MSG_ACCEPT, .accept = {paxos->ballot, peer->sent, paxos->chosen}),
                       &log_slot(paxos, peer->sent)->value, 1);
    }
}

void leader_send(struct paxos *paxos)
{
    if (paxos->stance != PROPOSING)
        return;
    /* One round is in flight at a time, and the next serves all who came meanwhile. */
    bool starts_round =
        paxos->wanted_round > paxos->round && paxos_confirmed_round(paxos) == paxos->round;
    if (starts_round)
        paxos->self->round = ++paxos->round;
    if (paxos->voter_count == 1) {
        if (starts_round)
            network_advance_again(&paxos->host->network);
        return;
    }

    bool beats = clock_every(paxos->clock, &paxos->heartbeat_at, HEARTBEAT_PERIOD) || starts_round;
    for (size_t i = 0; i < paxos->voter_count; i++) {
        struct peer *peer = paxos->voters[i];
        if (!peer->link.connection) {
            /* Assume that it has everything. If not, it will say so. */
            peer->sent = paxos->received;
            continue;
        }
        send_slots(paxos, peer);
        if (beats && link_has_room(&peer->link, 2 * PEER_BACKLOG_MAX))
            link_send(&peer->link,
                      MESSAGE(MSG_HEARTBEAT, .heartbeat = {paxos->ballot, peer->sent, paxos->chosen,
                                                           paxos->round}));
    }
}

uint64_t paxos_request_round(struct paxos *paxos)
{
    paxos->wanted_round = paxos->round + 1;
    return paxos->wanted_round;
}

uint64_t paxos_confirmed_round(const struct paxos *paxos)
{
    return majority_value(paxos, offsetof(struct peer, round));
}

int64_t paxos_wall_time(const struct paxos *paxos)
{
    uint64_t now = paxos->clock->now;
    uint64_t walls[VOTERS_MAX + 1] = {(uint64_t)MAX(paxos->clock->wall, 0)};
    size_t count = 1;
    for (size_t i = 0; i < paxos->voter_count; i++) {
        const struct peer *peer = paxos->voters[i];
        if (peer->agreed && now - peer->heard_at <= QUORUM_TIMEOUT)
            walls[count++] = (uint64_t)MAX((int64_t)((uint64_t)peer->wall_offset + now), 0);
    }
    return count < majority(paxos) ? 0 : (int64_t)quorum_value(walls, count, count / 2 + 1);
}
