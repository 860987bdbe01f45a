/* Who votes, and how that changes.
 *
 * A value that may change the voters is a barrier: nothing is proposed behind it, and whoever
 * applies it stops leading. So each slot is proposed only by a leader that has prepared with that
 * slot's own voters, and Paxos's argument holds slot by slot. */
#include "base/memory.h"
#include "paxos/voter.h"

struct peer *find_peer(struct paxos *paxos, uint32_t node)
{
    static const struct handler send_only = {0};
    vector_each (known, &paxos->peers)
        if ((*known)->node == node)
            return *known;
    struct peer *peer = NEW(struct peer);
    peer->node = node;
    link_init(&peer->link, &paxos->host->network, SERVICE_PAXOS, &send_only, paxos, LINK_TO_NODE,
              node);
    vector_push(&paxos->peers, peer);
    return peer;
}

void voters_update(struct paxos *paxos)
{
    uint32_t nodes[VOTERS_MAX + 1];
    bool was_proposing = paxos->stance == PROPOSING;
    step_down(paxos);
    vector_each (peer, &paxos->peers)
        (*peer)->votes = false;
    paxos->voter_count = paxos->machine->voters(paxos->owner, nodes);
    for (size_t i = 0; i < paxos->voter_count; i++) {
        paxos->voters[i] = find_peer(paxos, nodes[i]);
        paxos->voters[i]->votes = true;
    }
    if (was_proposing && paxos->self->votes)
        paxos->campaign_at = 0;
    else if (was_proposing)
        leader_abdicate(paxos);
    network_advance_again(&paxos->host->network);
}

/* One who has missed a change of voters may campaign for ever, or wait for a voter that left. */
void voters_teach_if_needed(struct paxos *paxos, struct peer *candidate)
{
    bool is_needed = !paxos->self->votes || (paxos->leading && !candidate->votes);
    if (is_needed && link_has_room(&candidate->link, KIB))
        send_snapshot(paxos, candidate, 0);
}

bool voters_on_lesson(struct paxos *paxos, uint64_t slot, struct slice snapshot)
{
    if (slot <= paxos->chosen)
        return true;
    paxos->owes_promise = false;
    return log_install(paxos, slot, snapshot);
}
