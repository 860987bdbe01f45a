#include "reconfig/plan.h"

#include "base/macros.h"
#include "reconfig/placement.h"

struct situation {
    const struct layout *layout;
    const struct observation *seen;
    struct placement_advice advice;
    struct plan *plan;
};

static bool is_up(const void *context, uint32_t node)
{
    return ((const struct situation *)context)->seen[node].health == HEALTH_UP;
}

static bool complains_of(const struct observation *one, uint32_t other)
{
    vector_each (node, &one->unreachable)
        if (*node == other)
            return true;
    return false;
}

/* That a node which is down cannot be reached is no news. */
static bool can_talk(const void *context, uint32_t one, uint32_t other)
{
    const struct observation *seen = ((const struct situation *)context)->seen;
    return seen[one].health == HEALTH_DOWN || seen[other].health == HEALTH_DOWN ||
           !(complains_of(&seen[one], other) || complains_of(&seen[other], one));
}

static bool decide(const struct situation *now, struct msg_change change)
{
    now->plan->change = change;
    return true;
}

static bool decide_on_node(const struct situation *now, enum change_kind kind, uint32_t node,
                           uint64_t value)
{
    return decide(now, (struct msg_change){.kind = kind, .node = node, .value = value});
}

static bool is_leaving(const struct situation *now, uint32_t node)
{
    return layout_node(now->layout, node)->standing != NODE_ACTIVE || now->seen[node].is_overdue;
}

static bool is_misplaced(const struct situation *now, const uint32_t *servers, uint32_t node)
{
    return is_leaving(now, node) ||
           placement_is_crowded(now->layout, servers, now->layout->copies, node);
}

/* Marking a node down seals its segments, which is all that Mask asks. A full one is marked only
 * after its shards have had the chance to move, or their producers would be refused for nothing. */
static bool mark_health(const struct situation *now, bool of_the_full)
{
    for (uint32_t node = 0; node < now->layout->nodes.count; node++) {
        const struct node_facts *facts = layout_node(now->layout, node);
        enum health health = now->seen[node].health;
        if (facts->standing < NODE_LOST && facts->health != health &&
            (health == HEALTH_FULL) == of_the_full)
            return decide_on_node(now, CHANGE_SET_HEALTH, node, health);
    }
    return false;
}

static bool has_quorum(const struct situation *now, const uint32_t *servers)
{
    uint32_t up = 0;
    for (uint32_t column = 0; column < now->layout->copies; column++)
        up += is_up(now, servers[column]);
    return up > now->layout->failures;
}

/* With f+1 servers, any that is down breaks the quorum. With 2f+1, it is given time to return. */
static bool should_go(const struct situation *now, const uint32_t *servers, uint32_t node)
{
    uint32_t reached = 0;
    for (uint32_t column = 0; column < now->layout->copies; column++)
        reached += can_talk(now, node, servers[column]);
    return is_misplaced(now, servers, node) || now->seen[node].health == HEALTH_FULL ||
           reached <= now->layout->failures || (!is_up(now, node) && !has_quorum(now, servers));
}

static bool replace_column(const struct situation *now, uint32_t *servers, uint32_t column)
{
    uint32_t old = servers[column];
    servers[column] = NO_NODE;
    if (!placement_fill(now->layout, &now->advice, servers))
        servers[column] = old;
    return servers[column] != old;
}

static bool move_open_shard(const struct situation *now, uint32_t shard)
{
    const struct layout *layout = now->layout;
    uint32_t *servers = now->plan->servers;
    bool has_changed = false;
    memcpy(servers, layout_shard(layout, shard)->servers, sizeof now->plan->servers);
    /* Those that are not up get the spares first. */
    for (int up = false; up <= true; up++)
        for (uint32_t column = 0; column < layout->copies; column++)
            if (is_up(now, servers[column]) == up && should_go(now, servers, servers[column]))
                has_changed |= replace_column(now, servers, column);
    if (!has_changed || !has_quorum(now, servers))
        return false;

    bool finalizes = layout->policy == POLICY_FINALIZE;
    if (finalizes) /* If that finds none, the survivors stay. */
        (void)placement_choose(layout, &now->advice, servers);
    return decide(now, (struct msg_change){.kind = finalizes ? CHANGE_FINALIZE : CHANGE_REOPEN,
                                           .shard = shard,
                                           .servers = {servers, layout->copies}});
}

static bool repair_closed_shard(const struct situation *now, uint32_t id)
{
    const struct layout_shard *shard = layout_shard(now->layout, id);
    struct msg_change change = {.kind = CHANGE_SET_JOINER, .shard = id, .node = NO_NODE};
    if (shard->joiner != NO_NODE) {
        uint32_t leaver = shard->servers[shard->leaver];
        bool is_back =
            !is_misplaced(now, shard->servers, leaver) && now->seen[leaver].health != HEALTH_DOWN;
        return (is_back || is_leaving(now, shard->joiner) ||
                now->seen[shard->joiner].health == HEALTH_FULL) &&
               decide(now, change);
    }
    uint32_t servers[COPIES_MAX];
    memcpy(servers, shard->servers, sizeof servers);
    for (uint32_t column = 0; column < now->layout->copies; column++) {
        if (is_misplaced(now, servers, servers[column]) && replace_column(now, servers, column)) {
            change.node = servers[column];
            change.value = column;
            return decide(now, change);
        }
    }
    return false;
}

static bool tend_shards(const struct situation *now, enum shard_state state,
                        bool (*tend)(const struct situation *now, uint32_t shard))
{
    for (uint32_t shard = 0; shard < now->layout->shards.count; shard++)
        if (layout_shard(now->layout, shard)->state == state && tend(now, shard))
            return true;
    return false;
}

/* A voter that is lost goes before its successor comes, and any other after: one that is only down
 * may yet be needed for a majority. */
static bool move_votes(const struct situation *now)
{
    uint32_t voters = 0, live = 0, coming = NO_NODE, going = NO_NODE, lost = NO_NODE;
    for (uint32_t node = 0; node < now->layout->nodes.count; node++) {
        const struct node_facts *facts = layout_node(now->layout, node);
        bool is_live = now->seen[node].health != HEALTH_DOWN;
        bool is_wanted = facts->standing == NODE_ACTIVE && (facts->roles & ROLE_ORDERING);
        voters += facts->votes;
        live += facts->votes && is_live;
        if (is_wanted && !facts->votes && is_live)
            coming = node;
        if (!is_wanted && facts->votes)
            *(facts->standing == NODE_LOST ? &lost : &going) = node;
    }
    bool has_spare = voters > 2 * now->layout->failures + 1;
    if (lost != NO_NODE && (has_spare || coming != NO_NODE))
        return decide_on_node(now, CHANGE_SET_VOTE, lost, false);
    if (coming != NO_NODE && voters <= VOTERS_MAX)
        return decide_on_node(now, CHANGE_SET_VOTE, coming, true);
    return going != NO_NODE && has_spare &&
           live - (now->seen[going].health != HEALTH_DOWN) > (voters - 1) / 2 &&
           decide_on_node(now, CHANGE_SET_VOTE, going, false);
}

static bool tend_node(const struct situation *now, uint32_t id)
{
    const struct layout_node *node = &now->layout->nodes.items[id];
    const struct observation *seen = &now->seen[id];
    if (node->facts.standing >= NODE_LOST)
        return node->facts.standing == NODE_LOST && !layout_needs_node(now->layout, id) &&
               decide_on_node(now, CHANGE_REMOVE_NODE, id, 0);
    if (seen->is_bypassed != node->facts.is_bypassed)
        return decide_on_node(now, CHANGE_SET_BYPASS, id, seen->is_bypassed);
    return strcmp(seen->address, node->address) != 0 &&
           decide(now, (struct msg_change){
                           .kind = CHANGE_SET_ADDRESS, .node = id, .address = seen->address});
}

bool plan_next(const struct layout *layout, const struct observation *seen, struct plan *plan)
{
    struct situation now = {layout, seen, {is_up, can_talk, &now}, plan};
    if (mark_health(&now, false) || tend_shards(&now, SHARD_OPEN, move_open_shard) ||
        mark_health(&now, true) || move_votes(&now))
        return true;
    for (uint32_t node = 0; node < layout->nodes.count; node++)
        if (tend_node(&now, node))
            return true;
    return tend_shards(&now, SHARD_CLOSED, repair_closed_shard);
}
