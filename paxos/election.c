/* Phase 1a of "Paxos Made Simple", behind a probe that keeps a lonely voter from raising ballots.
 */
#include "paxos/voter.h"

#define CAMPAIGN_JITTER (10 * MILLISECOND)
#define PROBE_PATIENCE (50 * MILLISECOND)
#define PREPARE_PATIENCE SECOND

void election_postpone(struct paxos *paxos, uint64_t delay)
{
    uint64_t jitter = paxos->voter_count > 1 ? CAMPAIGN_JITTER : 0;
    paxos->campaign_at =
        paxos->clock->now + delay + random_below(&paxos->host->network.random, jitter);
}

void step_down(struct paxos *paxos)
{
    if (paxos->stance == FOLLOWING)
        return;
    paxos->stance = FOLLOWING;
    paxos->is_at_barrier = false;
    slots_free(&paxos->recovered);
    election_postpone(paxos, LEADER_TIMEOUT);
    if (paxos->leading) {
        paxos->leading = false;
        paxos->followed = paxos->self->node;
        paxos->machine->leadership_changed(paxos->owner);
    }
}

static void canvass(struct paxos *paxos, enum stance stance, const struct message *message)
{
    paxos->stance = stance;
    for (size_t i = 0; i < paxos->voter_count; i++) {
        struct peer *peer = paxos->voters[i];
        peer->agreed = peer == paxos->self;
        link_send(&peer->link, message);
    }
}

static bool majority_agrees(const struct paxos *paxos)
{
    size_t count = 0;
    for (size_t i = 0; i < paxos->voter_count; i++)
        count += paxos->voters[i]->agreed;
    return count >= majority(paxos);
}

static void probe(struct paxos *paxos)
{
    step_down(paxos);
    paxos->from_leader = NULL;
    uint64_t counter = MAX(paxos->promised, paxos->highest_ballot_seen) >> BALLOT_NODE_BITS;
    paxos->ballot = (counter + 1) << BALLOT_NODE_BITS | paxos->self->node;
    canvass(paxos, PROBING, MESSAGE(MSG_PROBE, .probe = {paxos->ballot, paxos->chosen}));
    election_postpone(paxos, PROBE_PATIENCE);
}

void on_probe(struct paxos *paxos, struct peer *from, const struct msg_probe *probe)
{
    bool hears_leader = paxos->from_leader && paxos->from_leader->peer != from->node &&
                        paxos->clock->now - paxos->leader_heard_at < LEADER_TIMEOUT / 2;
    if (probe->chosen < paxos->chosen) {
        voters_teach_if_needed(paxos, from);
        /* It cannot win without us, and is ready to back us. */
        if (paxos->stance == PROBING)
            link_send(&from->link, MESSAGE(MSG_PROBE, .probe = {paxos->ballot, paxos->chosen}));
        return;
    }
    if (hears_leader || paxos->stance > PROBING)
        return;
    if (probe->ballot <= paxos->promised)
        link_send(&from->link, MESSAGE(MSG_REJECT, .reject = {paxos->promised}));
    else
        link_send(&from->link, MESSAGE(MSG_SUPPORT, .support = {probe->ballot}));
}

void on_support(struct paxos *paxos, struct peer *from, const struct msg_support *support)
{
    if (paxos->stance == PROBING && support->ballot == paxos->ballot)
        from->agreed = true;
}

void on_reject(struct paxos *paxos, const struct msg_reject *reject)
{
    paxos->highest_ballot_seen = MAX(paxos->highest_ballot_seen, reject->promised);
    if (paxos->stance > PROBING && reject->promised > paxos->ballot)
        step_down(paxos);
}

/* A slot must be proposed again with the value of the highest ballot that voted in it. */
static void recover(struct paxos *paxos, size_t index, uint64_t ballot, struct slice value)
{
    if (index == paxos->recovered.count)
        vector_push(&paxos->recovered, (struct slot){0});
    struct slot *best = &paxos->recovered.items[index];
    if (ballot > best->ballot) {
        slice_release(&best->value);
        *best = (struct slot){.ballot = ballot, .value = slice_keep(value)};
    }
}

bool on_promise(struct paxos *paxos, struct peer *from, const struct msg_promise *promise,
                struct slice values)
{
    if (paxos->stance != PREPARING || promise->ballot != paxos->ballot)
        return true;
    size_t offset = 0;
    for (size_t i = 0; i < promise->votes.count; i++) {
        struct vote vote = promise->votes.items[i];
        if (offset > values.size || vote.size > values.size - offset)
            return false;
        recover(paxos, i, vote.ballot, slice_part(values, offset, vote.size));
        offset += round_up(vote.size, MESSAGE_ALIGNMENT);
    }
    from->agreed = true;
    return true;
}

static void prepare(struct paxos *paxos)
{
    for (uint64_t number = paxos->chosen + 1; number <= log_last(paxos); number++) {
        const struct slot *slot = log_slot(paxos, number);
        recover(paxos, number - paxos->chosen - 1, slot->ballot, slot->value);
    }
    canvass(paxos, PREPARING, MESSAGE(MSG_PREPARE, .prepare = {paxos->ballot, paxos->chosen}));
    election_postpone(paxos, PREPARE_PATIENCE);
}

void election_advance(struct paxos *paxos)
{
    if (!paxos->self->votes)
        return;
    /* Silence that we slept through says nothing about the leader. */
    if (paxos->from_leader && paxos->clock->resumed_at == paxos->clock->now)
        election_postpone(paxos, LEADER_TIMEOUT);
    bool is_waiting_for_others = paxos->stance != PROPOSING && paxos->stance != SYNCING_BALLOT;
    if (is_waiting_for_others && paxos->clock->now >= paxos->campaign_at)
        probe(paxos);
    if (paxos->stance == PROBING && majority_agrees(paxos)) {
        paxos->stance = SYNCING_BALLOT;
        acceptor_raise(paxos, paxos->ballot);
    }
    if (paxos->stance == SYNCING_BALLOT &&
        paxos->promise_location <= journal_synced(paxos->journal))
        prepare(paxos);
    if (paxos->stance == PREPARING && majority_agrees(paxos))
        leader_begin(paxos);
    if (paxos->stance != PROPOSING && paxos->stance != SYNCING_BALLOT)
        clock_wake_at(paxos->clock, paxos->campaign_at);
}
