/* Nodes joining, leaving and changing. Nothing here ever lowers f. */
#include <inttypes.h>

#include "base/memory.h"
#include "ordering/commands.h"

enum { ALL_ROLES = ROLE_STORAGE | ROLE_ORDERING | ROLE_AGGREGATOR, PLACE_BYTES_MAX = 4096 };

static uint32_t count_active(const struct layout *layout, enum role role)
{
    uint32_t count = 0;
    vector_each (node, &layout->nodes)
        count += node->facts.standing == NODE_ACTIVE && (node->facts.roles & role);
    return count;
}

static bool can_spare(const struct layout *layout, const struct node_facts *node, uint32_t roles,
                      struct error *error)
{
    roles &= node->standing == NODE_ACTIVE ? node->roles : 0;
    if ((roles & ROLE_STORAGE) && count_active(layout, ROLE_STORAGE) <= layout->copies)
        return FAIL(error, ERROR_INVALID,
                    "without node %u there would be fewer than the %u storage nodes that a shard "
                    "needs: add one first, with `cutlog node add`",
                    node->number, layout->copies);
    if ((roles & ROLE_ORDERING) && count_active(layout, ROLE_ORDERING) <= 2 * layout->failures + 1)
        return FAIL(error, ERROR_INVALID,
                    "without node %u there would be fewer than the %u ordering nodes that the "
                    "cluster needs: give another that role first, with `cutlog node promote`",
                    node->number, 2 * layout->failures + 1);
    return true;
}

static bool can_order_too(const struct layout *layout, struct error *error)
{
    return count_active(layout, ROLE_ORDERING) < VOTERS_MAX ||
           FAIL(error, ERROR_INVALID, "at most %d nodes can have the ordering role", VOTERS_MAX);
}

static bool can_add(const struct layout *layout, const struct msg_change *change, uint32_t replaced,
                    struct error *error)
{
    if (layout->nodes.count >= NODES_MAX)
        return FAIL(error, ERROR_INVALID, "a cluster has at most %d nodes in its life", NODES_MAX);
    if (strlen(change->address) + strlen(change->directory) + strlen(change->domain) >
        PLACE_BYTES_MAX)
        return FAIL(error, ERROR_INVALID,
                    "a node's address, directory and domain are over the limit of %d bytes",
                    PLACE_BYTES_MAX);
    for (uint32_t id = 0; id < layout->nodes.count; id++) {
        const struct layout_node *node = &layout->nodes.items[id];
        if (id != replaced && node->facts.standing < NODE_LOST &&
            strcmp(node->address, change->address) == 0)
            return FAIL(error, ERROR_INVALID, "node %u has the address %s already",
                        node->facts.number, node->address);
    }
    return true;
}

/* It is a copy of nothing and has no vote, until the leader has seen it up. */
static struct node_facts *join(struct layout *layout, const struct msg_change *change,
                               const char *address, const char *domain, uint32_t roles)
{
    struct node_facts *facts =
        &layout_add_node(layout, address, change->directory, domain, roles)->facts;
    facts->ticket = change->ticket;
    facts->health = HEALTH_DOWN;
    facts->votes = facts->is_configured = false;
    return facts;
}

static bool add_node(struct layout *layout, const struct msg_change *change, struct error *error)
{
    if (change->value == 0 || change->value > ALL_ROLES || !*change->address)
        return FAIL(error, ERROR_INVALID, "a node needs an address and at least one role");
    if (!can_add(layout, change, NO_NODE, error) ||
        ((change->value & ROLE_ORDERING) && !can_order_too(layout, error)))
        return false;
    uint32_t number = 0;
    vector_each (node, &layout->nodes)
        number = MAX(number, node->facts.number + 1);
    join(layout, change, change->address, change->domain, (uint32_t)change->value)->number = number;
    return true;
}

/* Its directory may be whole, and could never be used again. */
static bool others_have_its_records(const struct catalogue *catalogue, uint32_t node,
                                    struct error *error)
{
    const struct layout *layout = &catalogue->layout;
    for (uint32_t id = 0; id < layout->shards.count; id++) {
        const struct layout_shard *shard = layout_shard(layout, id);
        uint32_t lost = 0;
        for (uint32_t column = 0; column < layout->copies; column++)
            if (shard->servers[column] == node ||
                layout_node(layout, shard->servers[column])->standing >= NODE_LOST)
                lost |= 1U << column;
        if (layout_column(layout, id, node) >= 0 && catalogue->shards.items[id].ordered > 0 &&
            (uint32_t)__builtin_popcount(lost) > layout->failures && !(shard->whole & ~lost))
            return FAIL(
                error, ERROR_INVALID,
                "node %u may have the last copy of shard %u's records from position %" PRIu64
                ". Start it if its data is whole. If that is lost too, add --accept-loss",
                layout_node(layout, node)->number, shard->number, shard->first);
    }
    return true;
}

static bool replace_node(struct layout *layout, const struct msg_change *change,
                         struct error *error)
{
    struct layout_node old = layout->nodes.items[change->node];
    if (old.facts.health != HEALTH_DOWN)
        return FAIL(error, ERROR_INVALID,
                    "node %u is up. Only a node that has lost its data is replaced: stop it first",
                    old.facts.number);
    if (!can_add(layout, change, change->node, error))
        return false;

    uint32_t id = (uint32_t)layout->nodes.count;
    struct node_facts *facts =
        join(layout, change, *change->address ? change->address : old.address, old.domain,
             old.facts.roles);
    facts->number = old.facts.number;
    facts->is_configured = old.facts.is_configured && !*change->address;
    facts->parent = old.facts.parent;
    facts->standing = old.facts.standing;
    layout->nodes.items[change->node].facts.standing = NODE_LOST;
    vector_each (node, &layout->nodes)
        if (node->facts.parent == change->node)
            node->facts.parent = id;
    vector_each (shard, &layout->shards)
        if (shard->aggregator == change->node)
            shard->aggregator = id;
    return true;
}

static bool drain(const struct layout *layout, struct node_facts *node, bool drains,
                  struct error *error)
{
    bool orders_again = node->standing == NODE_DRAINING && (node->roles & ROLE_ORDERING);
    if (drains ? !can_spare(layout, node, ALL_ROLES, error)
               : orders_again && !can_order_too(layout, error))
        return false;
    node->standing = drains ? NODE_DRAINING : NODE_ACTIVE;
    return true;
}

static bool remove_node(struct layout *layout, uint32_t id, struct error *error)
{
    struct node_facts *node = &layout->nodes.items[id].facts;
    if (node->standing == NODE_ACTIVE || layout_needs_node(layout, id))
        return FAIL(error, ERROR_INVALID, "node %u has not been drained", node->number);
    node->standing = NODE_REMOVED;
    node->health = HEALTH_DOWN;
    return true;
}

static bool set_ordering(const struct layout *layout, struct node_facts *node, bool orders,
                         struct error *error)
{
    if (orders == ((node->roles & ROLE_ORDERING) != 0))
        return true;
    if (!orders && node->roles == ROLE_ORDERING)
        return FAIL(error, ERROR_INVALID, "node %u has no other role: remove it instead",
                    node->number);
    if (orders ? !can_order_too(layout, error) : !can_spare(layout, node, ROLE_ORDERING, error))
        return false;
    node->roles ^= ROLE_ORDERING;
    return true;
}

static bool set_vote(const struct layout *layout, struct node_facts *node, bool votes,
                     struct error *error)
{
    uint32_t voters[VOTERS_MAX + 1];
    size_t count = layout_voters(layout, voters);
    if (votes == node->votes || count == (votes ? VOTERS_MAX + 1 : 1) ||
        (votes && node->standing != NODE_ACTIVE))
        return FAIL(error, ERROR_INVALID, "the voters cannot change in that way");
    node->votes = votes;
    return true;
}

bool apply_node_change(struct catalogue *catalogue, const struct msg_change *change,
                       struct error *error)
{
    struct layout *layout = &catalogue->layout;
    if (change->kind == CHANGE_ADD_NODE)
        return add_node(layout, change, error);

    /* All that is left to do with a lost node is to be rid of it. */
    bool takes_lost = change->kind == CHANGE_REMOVE_NODE || change->kind == CHANGE_SET_VOTE;
    if (change->node >= layout->nodes.count ||
        layout_node(layout, change->node)->standing >= (takes_lost ? NODE_REMOVED : NODE_LOST))
        return FAIL(error, ERROR_INVALID, "the node is no longer a member");

    struct layout_node *node = &layout->nodes.items[change->node];
    switch (change->kind) {
    case CHANGE_REPLACE_NODE:
        return (change->value || (others_have_its_records(catalogue, change->node, error) &&
                                  extents_can_spare(catalogue, change->node, error))) &&
               replace_node(layout, change, error);
    case CHANGE_DRAIN_NODE:
        return drain(layout, &node->facts, change->value, error);
    case CHANGE_REMOVE_NODE:
        return remove_node(layout, change->node, error);
    case CHANGE_SET_ORDERING:
        return set_ordering(layout, &node->facts, change->value, error);
    case CHANGE_SET_VOTE:
        return set_vote(layout, &node->facts, change->value, error);
    case CHANGE_SET_HEALTH:
        node->facts.health = (uint8_t)MIN(change->value, HEALTH_DOWN);
        return true;
    case CHANGE_SET_BYPASS:
        node->facts.is_bypassed = change->value != 0;
        return true;
    case CHANGE_SET_ADDRESS:
        free(node->address);
        node->address = copy_string(change->address);
        return true;
    default:
        return FAIL(error, ERROR_INVALID, "there is no such change");
    }
}
