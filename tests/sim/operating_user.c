/* Reconfigures the cluster at random, and replaces the disks that are lost. */
#include <stdio.h>

#include "reconfig/placement.h"
#include "tests/sim/users.h"

enum { ADDED_NODES_MAX = 3 };

static uint32_t any_of(struct world *world, size_t count)
{
    return (uint32_t)world_below(world, count);
}

static struct msg_change new_node(struct operating_user *user, enum change_kind kind,
                                  const struct machine *machine)
{
    snprintf(user->address, sizeof user->address, "%td", machine - user->cluster->machines);
    return (struct msg_change){.kind = kind,
                               .node = machine->id,
                               .ticket = random_next(&user->network.random),
                               .address = kind == CHANGE_ADD_NODE ? user->address : ""};
}

static bool choose_duty(struct operating_user *user, struct msg_change *change)
{
    const struct layout *layout = user->network.layout;
    for (size_t i = 0; i < user->cluster->count; i++) {
        struct machine *machine = &user->cluster->machines[i];
        if (machine->is_blank && machine->id != NO_NODE && !machine->is_retired) {
            user->newcomer = machine;
            *change = new_node(user, CHANGE_REPLACE_NODE, machine);
            change->value = world_one_in(user->cluster->world, 2);
            machine->is_retired = layout_node(layout, machine->id)->standing == NODE_REMOVED;
            return true;
        }
    }
    for (uint32_t node = 0; node < layout->nodes.count; node++) {
        if (layout_node(layout, node)->standing == NODE_DRAINING &&
            !layout_needs_node(layout, node)) {
            *change = (struct msg_change){.kind = CHANGE_REMOVE_NODE, .node = node};
            return true;
        }
    }
    return false;
}

static struct msg_change choose_whim(struct operating_user *user)
{
    struct world *world = user->cluster->world;
    const struct layout *layout = user->network.layout;
    struct msg_change change = {.node = any_of(world, layout->nodes.count),
                                .shard = any_of(world, layout->shards.count),
                                .value = !world_one_in(world, 4)};
    uint64_t draw = world_below(world, 8);
    if (draw < 2 && user->added < ADDED_NODES_MAX) {
        user->added++;
        user->newcomer = cluster_add_machine(user->cluster);
        change = new_node(user, CHANGE_ADD_NODE, user->newcomer);
        change.value = ROLE_STORAGE | (world_one_in(world, 2) ? ROLE_ORDERING : 0);
    } else if (draw < 4) {
        change.kind = CHANGE_DRAIN_NODE;
    } else if (draw < 6) {
        change.kind = CHANGE_SET_ORDERING;
        change.value = world_one_in(world, 2);
    } else {
        change.kind = draw == 6 ? CHANGE_ADD_SHARD : CHANGE_FINALIZE;
        change.node = NO_NODE;
        change.servers.items = user->servers;
        if ((draw == 6 || world_one_in(world, 2)) && placement_choose(layout, NULL, user->servers))
            change.servers.count = layout->copies;
    }
    return change;
}

static void on_change_made(struct operating_user *user, const struct msg_change *change)
{
    static const enum milestone milestones[] = {
        [CHANGE_ADD_NODE] = SAW_NODE_ADDED,      [CHANGE_REPLACE_NODE] = SAW_NODE_REPLACED,
        [CHANGE_DRAIN_NODE] = SAW_DRAIN,         [CHANGE_REMOVE_NODE] = SAW_NODE_REMOVED,
        [CHANGE_SET_ORDERING] = SAW_ROLE_CHANGE, [CHANGE_ADD_SHARD] = SAW_SHARD_ADDED,
        [CHANGE_FINALIZE] = SAW_SHARD_FINALIZED};
    struct world *world = user->cluster->world;
    const struct layout *layout = user->network.layout;
    world_trace(world, "the operator makes change %u: node %d, shard %u, value %d", change->kind,
                (int)change->node, change->shard, (int)change->value);
    world->milestones[milestones[change->kind]]++;
    size_t found = 0;
    for (uint32_t id = 0; change->ticket && id < layout->nodes.count; id++) {
        if (layout_node(layout, id)->ticket != change->ticket)
            continue;
        found++;
        machine_format(user->newcomer, layout, id);
        machine_start(user->newcomer);
    }
    REQUIRE(world, found == (change->ticket != 0), "a node was added %zu times", found);
}

static void advance(void *owner)
{
    struct operating_user *user = owner;
    struct world *world = user->cluster->world;
    if (user->is_asking && user->question.done) {
        user->is_asking = false;
        user->act_at = world->now + 1 + world_below(world, 2 * user->pause);
        if (user->question.message.type == MSG_CHANGE && !user->question.error.code)
            on_change_made(user, &user->question.message.change);
    }
    if (!user->is_asking && clock_due(&user->network.clock, user->act_at)) {
        struct message *message = &user->question.message;
        user->question = (struct question){.message.type = MSG_CHANGE, .timeout = NEVER};
        bool has_duty = choose_duty(user, &message->change);
        if (!has_duty && world->now < user->whims_end)
            message->change = choose_whim(user);
        else if (!has_duty)
            message->type = MSG_TAIL;
        user->is_asking = true;
        control_ask(&user->control, &user->question);
    }
    control_advance(&user->control);
}

void operating_user_init(struct operating_user *user, struct cluster *cluster, uint64_t whims_for)
{
    struct world *world = cluster->world;
    *user = (struct operating_user){.cluster = cluster,
                                    .pause = 100 * MILLISECOND << world_below(world, 4),
                                    .whims_end = world->now + whims_for};
    actor_boot_client(&user->actor, world, &user->network, advance, user);
    control_init(&user->control, &user->network, NO_NODE);
    actor_leave(&user->actor);
}

void operating_user_free(struct operating_user *user)
{
    actor_shut_down(&user->actor);
    control_free(&user->control);
}
