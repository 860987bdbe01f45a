#include "tests/sim/cluster.h"

#include "reconfig/placement.h"

#define RECOVERY_TIME_MAX (60 * SECOND)

static uint32_t add_node(struct layout *layout, const char *domain, uint32_t roles)
{
    char *address = format_string("%zu", layout->nodes.count);
    layout_add_node(layout, address, "", domain, roles);
    free(address);
    return (uint32_t)layout->nodes.count - 1;
}

static void add_aggregators(struct world *world)
{
    struct layout *layout = &world->genesis;
    uint32_t first = (uint32_t)layout->nodes.count, count = 1 + (uint32_t)world_below(world, 3);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = add_node(layout, "", ROLE_AGGREGATOR);
        if (i > 0 && !world_one_in(world, 3))
            layout->nodes.items[node].facts.parent = first + (uint32_t)world_below(world, i);
    }
    vector_each (shard, &layout->shards)
        shard->aggregator = first + (uint32_t)world_below(world, count);
}

static void make_layout(struct world *world)
{
    static const char *const domains[] = {"a", "b", "c"};
    struct layout *layout = &world->genesis;
    uint32_t f = world_one_in(world, 10) ? 0 : world_one_in(world, 8) ? 2 : 1;
    enum policy policy = (enum policy)world_below(world, POLICY_COUNT);
    *layout = (struct layout){1, 1, policy, f, policy_copies(policy, f)};

    bool roles_are_apart = world_one_in(world, 4), has_domains = world_one_in(world, 5);
    uint32_t servers = 2 * f + 1 + (uint32_t)world_below(world, 3);
    if (f == 1 && !has_domains && world_one_in(world, 8))
        servers = world_one_in(world, 5) ? PIECES_MAX : 6;
    for (uint32_t i = 0; i < servers; i++)
        add_node(layout, has_domains ? domains[world_below(world, LENGTH(domains))] : "",
                 ROLE_STORAGE | (!roles_are_apart && i <= 2 * f ? ROLE_ORDERING : 0));
    for (uint32_t i = 0; roles_are_apart && i <= 2 * f; i++)
        add_node(layout, "", ROLE_ORDERING);
    for (uint64_t shards = 1 + world_below(world, 3); shards > 0; shards--) {
        uint32_t chosen[COPIES_MAX];
        REQUIRE(world, placement_choose(layout, NULL, chosen), "there are no servers for a shard");
        layout_add_shard(layout, chosen);
    }
    if (world_one_in(world, 4))
        add_aggregators(world);
    world_trace(world, "%zu nodes, %zu shards of %u servers, f = %u, policy %d",
                layout->nodes.count, layout->shards.count, layout->copies, f, policy);
}

/* Tiny limits, so that a short run fills windows, rolls files and compacts many times. */
static struct node_options make_options(const struct cluster *cluster)
{
    struct world *world = cluster->world;
    uint64_t store = random_next(&world->random);
    struct node_options options = {.repair_delay = cluster->repair_delay};
    options.paxos = (struct paxos_options){store, 8 * KIB << world_below(world, 6)};
    struct storage_options *storage = &options.storage;
    storage->store_id = store;
    storage->file_bytes = 8 * KIB << world_below(world, 5);
    storage->write_bytes = 4 * KIB << world_below(world, 3);
    storage->checkpoint_bytes = 16 * KIB << world_below(world, 6);
    storage->spare_files = 8;
    storage->window_bytes = 2 * KIB << world_below(world, 5);
    storage->cache_bytes = KIB << world_below(world, 8);
    storage->scan_bytes = KIB << world_below(world, 6);
    storage->reserve_bytes = 256 * KIB << world_below(world, 4);
    storage->repair_rate = 256 * KIB << world_below(world, 6);
    storage->scrub_rate = 8 * MIB;
    storage->scrub_period = cluster->scrub_period;
    storage->archive_delay = cluster->archive.delay;
    storage->lag_bytes = 4 * cluster->archive.extent_bytes;
    storage->extents = (struct extent_options){.chapter_bytes = 2 * KIB << world_below(world, 5),
                                               .strip_bytes = 256 << world_below(world, 5),
                                               .cell_bytes = PAGE_BYTES << world_below(world, 3),
                                               .spare_bytes = 4 * storage->reserve_bytes,
                                               .repair_rate = storage->repair_rate,
                                               .scrub_rate = storage->scrub_rate,
                                               .scrub_period = cluster->scrub_period,
                                               .settle_time = cluster->archive.delay};
    options.archive = cluster->archive;
    options.partitions = cluster->partitions;
    return options;
}

struct machine *cluster_add_machine(struct cluster *cluster)
{
    struct world *world = cluster->world;
    struct machine *machine = &cluster->machines[cluster->count++];
    struct node_options options = make_options(cluster);
    machine_init(machine, world, &options);
    machine->actor.clock_skew = (int64_t)world_below(world, 2 * SECOND) - (int64_t)SECOND;
    vector_push(&world->listeners, &machine->actor);
    return machine;
}

/* Checkpoints are records too, which only the partition layer's own scenario expects. */
static void choose_partitioning(struct cluster *cluster)
{
    struct world *world = cluster->world;
    struct partition_options *options = &cluster->partitions;
    *options = (struct partition_options){.memory = MIB,
                                          .chunk_bytes = 4 * KIB,
                                          .checkpoint_bytes = 1024 * MIB,
                                          .checkpoint_rate = MIB,
                                          .split_bytes = 1024 * MIB,
                                          .split_load = 1000,
                                          .merge_delay = NEVER,
                                          .sweep_delay = SECOND};
    if (!cluster->makes_checkpoints)
        return;
    options->memory = 64 * KIB << world_below(world, 8);
    options->chunk_bytes = 256 << world_below(world, 7);
    options->checkpoint_bytes = KIB << world_below(world, 7);
    options->split_bytes = 16 * KIB << world_below(world, 6);
    options->split_load = 10 << world_below(world, 5);
    options->merge_delay = 2 * SECOND << world_below(world, 5);
}

void cluster_found(struct cluster *cluster, struct world *world, bool scrubs)
{
    cluster->world = world;
    cluster->repair_delay = 200 * MILLISECOND << world_below(world, 6);
    cluster->scrub_period = scrubs ? 3 * SECOND : 3600 * SECOND;
    cluster->archive = (struct archive_options){.extent_bytes = 16 * KIB << world_below(world, 5),
                                                .extent_age = SECOND << world_below(world, 6),
                                                .delay = 50 * MILLISECOND << world_below(world, 6),
                                                .is_on_demand = world_one_in(world, 2)};
    choose_partitioning(cluster);
    make_layout(world);
    for (uint32_t id = 0; id < world->genesis.nodes.count; id++)
        machine_format(cluster_add_machine(cluster), &world->genesis, id);
    for (size_t i = 0; i < cluster->count; i++)
        machine_start(&cluster->machines[i]);
}

struct machine *cluster_leader(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->count; i++) {
        struct machine *machine = &cluster->machines[i];
        if (machine->actor.network && paxos_is_leading(ordering_paxos(machine->node.ordering)))
            return machine;
    }
    return NULL;
}

static bool layout_is_at_rest(const struct layout *layout)
{
    vector_each (node, &layout->nodes) {
        const struct node_facts *facts = &node->facts;
        if (facts->standing != NODE_REMOVED &&
            (facts->standing != NODE_ACTIVE || facts->health != HEALTH_UP ||
             facts->votes != ((facts->roles & ROLE_ORDERING) != 0)))
            return false;
    }
    vector_each (shard, &layout->shards)
        if (shard->state == SHARD_CLOSED &&
            (shard->joiner != NO_NODE || shard->whole + 1 != 1U << layout->copies))
            return false;
    return true;
}

bool cluster_is_mended(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->count; i++)
        if (!machine_is_sound(&cluster->machines[i]))
            return false;
    const struct machine *leader = cluster_leader(cluster);
    return leader && layout_is_at_rest(&leader->actor.layout);
}

/* A client that knows of no node which is left would be given a new URL. */
static void redirect_strays(struct cluster *cluster)
{
    const struct machine *leader = cluster_leader(cluster);
    vector_each (item, &cluster->world->actors) {
        struct actor *actor = *item;
        bool is_stray =
            leader && actor->network && actor->layout.version < leader->actor.layout.version;
        for (uint32_t id = 0; is_stray && id < actor->layout.nodes.count; id++)
            is_stray = id == actor->network->self ||
                       layout_node(&leader->actor.layout, id)->standing >= NODE_LOST;
        if (is_stray) {
            actor_enter(actor);
            network_learn_layout(actor->network, &leader->actor.layout);
            actor_leave(actor);
        }
    }
}

void cluster_await(struct cluster *cluster, bool (*condition)(void *context), void *context,
                   const char *what)
{
    struct world *world = cluster->world;
    for (uint64_t deadline = world->now + RECOVERY_TIME_MAX; !condition(context);
         world_run_for(world, 50 * MILLISECOND)) {
        REQUIRE(world, world->now < deadline, "%s never ended", what);
        redirect_strays(cluster);
    }
}

void cluster_free(struct cluster *cluster)
{
    for (size_t i = 0; i < cluster->count; i++)
        machine_free(&cluster->machines[i]);
}
