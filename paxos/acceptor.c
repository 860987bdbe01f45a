/* Phases 1b and 2b of "Paxos Made Simple", and the follower's learning. */
#include "paxos/voter.h"

void acceptor_raise(struct paxos *paxos, uint64_t ballot)
{
    paxos->promised = ballot;
    log_promise(paxos);
    paxos->received = paxos->synced = paxos->leaders_chosen = paxos->chosen;
    paxos->owes_promise = paxos->owes_answer = paxos->behind = false;
    paxos->asked_from = paxos->leaders_round = 0;
    paxos->from_leader = NULL;
}

void acceptor_vote(struct paxos *paxos, struct slice value)
{
    log_vote(paxos, ++paxos->received, value);
}

/* Follows this ballot, unless a higher one has been promised. */
static bool defer_to(struct paxos *paxos, struct peer *from, uint64_t ballot)
{
    if (ballot < paxos->promised || ballot_node(ballot) != from->node) {
        link_send(&from->link, MESSAGE(MSG_REJECT, .reject = {paxos->promised}));
        return false;
    }
    step_down(paxos);
    if (ballot > paxos->promised)
        acceptor_raise(paxos, ballot);
    election_postpone(paxos, LEADER_TIMEOUT);
    return true;
}

void on_prepare(struct paxos *paxos, struct peer *from, const struct msg_prepare *prepare)
{
    if (prepare->chosen < paxos->chosen || !defer_to(paxos, from, prepare->ballot))
        return;
    paxos->owes_promise = true;
    paxos->promise_after = prepare->chosen;
}

static void on_accept(struct paxos *paxos, const struct msg_accept *accept, struct slice value)
{
    if (accept->slot == paxos->received + 1)
        acceptor_vote(paxos, value);
    /* All that was sent behind a lost slot will arrive too early. One request covers it. */
    else if (accept->slot > paxos->received && paxos->asked_from != paxos->received + 1)
        paxos->behind = true;
    paxos->leaders_chosen = MAX(paxos->leaders_chosen, accept->chosen);
}

static void on_heartbeat(struct paxos *paxos, const struct msg_heartbeat *heartbeat)
{
    paxos->owes_answer = true;
    paxos->behind |= heartbeat->sent > paxos->received;
    paxos->leaders_round = MAX(paxos->leaders_round, heartbeat->round);
    paxos->leaders_chosen = MAX(paxos->leaders_chosen, heartbeat->chosen);
}

static bool on_snapshot(struct paxos *paxos, const struct msg_snapshot *snapshot,
                        struct slice state)
{
    if (snapshot->slot <= paxos->received)
        return true;
    paxos->owes_answer = true;
    return log_install(paxos, snapshot->slot, state);
}

void on_leader_message(struct paxos *paxos, struct peer *from, struct connection *connection,
                       const struct message *message, struct slice body)
{
    uint64_t ballot = message->type == MSG_ACCEPT      ? message->accept.ballot
                      : message->type == MSG_HEARTBEAT ? message->heartbeat.ballot
                                                       : message->snapshot.ballot;
    if (ballot == 0 && message->type == MSG_SNAPSHOT) {
        if (!voters_on_lesson(paxos, message->snapshot.slot, body))
            connection_refuse_unexpected(connection);
        return;
    }
    if (!defer_to(paxos, from, ballot))
        return;
    paxos->owes_promise = false;
    paxos->from_leader = connection;
    paxos->followed = from->node;
    paxos->leader_heard_at = paxos->clock->now;
    if (message->type == MSG_ACCEPT)
        on_accept(paxos, &message->accept, body);
    else if (message->type == MSG_HEARTBEAT)
        on_heartbeat(paxos, &message->heartbeat);
    else if (!on_snapshot(paxos, &message->snapshot, body))
        connection_refuse_unexpected(connection);
}

static void send_promise(struct paxos *paxos, struct peer *candidate)
{
    static const uint8_t zeros[MESSAGE_ALIGNMENT];
    VECTOR(struct vote) votes = {0};
    VECTOR(struct slice) values = {0};
    for (uint64_t number = paxos->promise_after + 1; number <= log_last(paxos); number++) {
        const struct slot *slot = log_slot(paxos, number);
        size_t size = slot->value.size;
        vector_push(&votes, (struct vote){slot->ballot, size});
        vector_push(&values, slot->value);
        vector_push(&values, slice_borrow(zeros, round_up(size, MESSAGE_ALIGNMENT) - size));
    }
    link_send_with(&candidate->link,
                   MESSAGE(MSG_PROMISE, .promise = {paxos->promised, SPAN_OF(&votes)}),
                   values.items, values.count);
    vector_free(&votes);
    vector_free(&values);
}

static void send_accepted(struct paxos *paxos, struct peer *leader)
{
    link_send(&leader->link,
              MESSAGE(MSG_ACCEPTED,
                      .accepted = {paxos->promised, paxos->synced, paxos->received,
                                   paxos->leaders_round, paxos->clock->wall, paxos->behind}));
    if (paxos->behind)
        paxos->asked_from = paxos->received + 1;
    paxos->owes_answer = paxos->behind = false;
}

void acceptor_advance(struct paxos *paxos)
{
    uint64_t durable = journal_synced(paxos->journal);
    while (paxos->synced < paxos->received &&
           (paxos->synced < paxos->chosen ||
            log_slot(paxos, paxos->synced + 1)->location <= durable)) {
        paxos->synced++;
        paxos->owes_answer = true;
    }
    if (paxos->promised == 0 || ballot_node(paxos->promised) == paxos->self->node)
        return;
    struct peer *proposer = find_peer(paxos, ballot_node(paxos->promised));

    if (paxos->owes_promise && paxos->promise_location <= durable) {
        paxos->owes_promise = false;
        send_promise(paxos, proposer);
    }

    if (paxos->owes_answer || paxos->behind)
        send_accepted(paxos, proposer);
}

void acceptor_learn(struct paxos *paxos)
{
    /* Our votes in this ballot hold the leader's values, so its word on them is enough. */
    uint64_t chosen = MIN(paxos->leaders_chosen, paxos->received);
    if (chosen <= paxos->chosen)
        return;
    log_apply_through(paxos, chosen);
    network_advance_again(&paxos->host->network);
}
