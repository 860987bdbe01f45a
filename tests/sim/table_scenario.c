/* One run of the partition layer:
 *
 * 1. Users call, and an operator changes partitions and nodes, while faults strike.
 * 2. The faults stop. Every call must end, and each standby come to hold just what its owner does.
 * 3. Every machine loses power at once, and f of them never return. The stores must serve again.
 * 4. All that anyone was told is checked against the stores' topics. */
#include "base/memory.h"
#include "consumers/partition/server.h"
#include "tests/sim/faults.h"
#include "tests/sim/scenario.h"
#include "tests/sim/table_users.h"
#include "tests/sim/users.h"
#include "tests/sim/wires.h"

enum { USERS = 3 };

struct table_scenario {
    struct world world;
    struct cluster cluster;
    struct faults faults;
    struct chronicle chronicle;
    struct event_user users[USERS];
    struct subscribing_user subscriber;
    struct tagging_user tagger;
    struct operating_user admin;
    uint64_t tail;
};

static bool calls_are_over(void *context)
{
    const struct table_scenario *scenario = context;
    const struct tagging_user *tagger = &scenario->tagger;
    for (size_t i = 0; i < USERS; i++)
        if (scenario->users[i].calls_left > 0 || scenario->users[i].caller.weight > 0)
            return false;
    return !tagger->is_asking && !tagger->is_searching &&
           tagger->producer.queue.count + tagger->producer.builder.records == 0;
}

static const struct machine *machine_with(const struct cluster *cluster, uint32_t node)
{
    for (size_t i = 0; i < cluster->count; i++)
        if (cluster->machines[i].id == node && cluster->machines[i].actor.network)
            return &cluster->machines[i];
    return NULL;
}

static const struct partition *level_copy(const struct machine *machine, uint64_t id, uint64_t tail)
{
    const struct partition *copy = machine ? server_partition(machine->node.partitions, id) : NULL;
    return copy && copy->position > tail && !copy->applier.errand.is_out ? copy : NULL;
}

/* One that believes that it leads may be cut off. */
static uint64_t highest_tail(const struct cluster *cluster)
{
    uint64_t tail = 0;
    for (size_t i = 0; i < cluster->count; i++)
        if (cluster->machines[i].actor.network)
            tail = MAX(tail, ordering_catalogue(cluster->machines[i].node.ordering)->tail);
    return tail;
}

static void dump(const struct partition *copy, writes *out)
{
    struct store_view view = view_open(copy->server->kv, NULL);
    view_copy_range(&view, &copy->keys, &(struct key){0}, SIZE_MAX, out);
    view_close(&view, &(struct error){0});
}

static bool copies_agree(void *context)
{
    struct table_scenario *scenario = context;
    const struct machine *leader = cluster_leader(&scenario->cluster);
    if (!leader)
        return false;
    uint64_t tail = highest_tail(&scenario->cluster);
    vector_each (facts, &leader->actor.layout.map.partitions) {
        const struct partition *owner =
            level_copy(machine_with(&scenario->cluster, facts->owner), facts->id, tail);
        const struct partition *standby =
            facts->standby == NO_NODE
                ? owner
                : level_copy(machine_with(&scenario->cluster, facts->standby), facts->id, tail);
        if (!owner || !standby || owner->position != standby->position)
            return false;
        writes one = {0}, other = {0};
        dump(owner, &one);
        dump(standby, &other);
        /* Each sweeps a derived table in its own time. */
        REQUIRE(&scenario->world,
                table_facts[facts->table].is_derived ||
                    (one.count == other.count &&
                     (one.count == 0 || memcmp(one.items, other.items, one.count) == 0)),
                "a standby differs from its owner");
        vector_free(&one);
        vector_free(&other);
    }
    return true;
}

static bool is_mended(void *context)
{
    return cluster_is_mended(&((struct table_scenario *)context)->cluster) &&
           !operating_user_is_busy(&((struct table_scenario *)context)->admin);
}

static bool topics_are_read(void *context)
{
    struct table_scenario *scenario = context;
    if (!scenario->tail)
        scenario->tail = highest_tail(&scenario->cluster) + 1;
    for (size_t store = 0; store < STORES; store++)
        if (scenario->subscriber.readers[store].next < scenario->tail)
            return false;
    return true;
}

static void fail_a_store(void *subject, uint64_t unused)
{
    (void)unused;
    ((struct machine *)subject)->tables.fails_next_commit = true;
}

/* The user who only reads still reaches it, and goes on asking it after it has been replaced. */
static void maroon_an_owner(void *subject, uint64_t duration)
{
    struct table_scenario *scenario = subject;
    struct world *world = &scenario->world;
    const struct partition_facts *facts =
        map_route(&scenario->users[0].actor.layout.map, TABLE_EVENTS,
                  store_names[world_below(world, STORES)]);
    const struct machine *owner = facts ? machine_with(&scenario->cluster, facts->owner) : NULL;
    for (size_t i = 0; owner && i < world->actors.count; i++) {
        size_t other = world->actors.items[i]->number;
        if (other != scenario->users[0].actor.number)
            world->blocked_until[owner->actor.number][other] =
                world->blocked_until[other][owner->actor.number] = world->now + duration;
    }
}

static void work_under_faults(struct table_scenario *scenario)
{
    struct world *world = &scenario->world;
    struct cluster *cluster = &scenario->cluster;
    uint64_t duration = SECOND + world_below(world, 8 * SECOND);
    for (unsigned i = 0; i < USERS; i++) {
        event_user_init(&scenario->users[i], &scenario->chronicle, i);
        scenario->users[i].timeout = world_one_in(world, 4) ? SECOND / 2 : NEVER;
        event_user_go(&scenario->users[i], 20 + world_below(world, 150), duration);
    }
    subscribing_user_init(&scenario->subscriber, &scenario->chronicle);
    tagging_user_init(&scenario->tagger, world, 40 * MILLISECOND << world_below(world, 5));
    operating_user_init(&scenario->admin, cluster, world_one_in(world, 3) ? duration : 0);
    if (world_one_in(world, 4))
        world_schedule(world, world_below(world, duration), fail_a_store,
                       &cluster->machines[world_below(world, MIN(cluster->count, 3))], 0);
    if (world_one_in(world, 3))
        world_schedule(world, world_below(world, duration), maroon_an_owner, scenario, 3 * SECOND);
    faults_begin(&scenario->faults, cluster, duration);
    world_run_for(world, duration);
    faults_stop(&scenario->faults);
    scenario->tagger.is_retired = true;
}

static void call_more(struct table_scenario *scenario, const char *what)
{
    for (size_t i = 0; i < USERS; i++) {
        scenario->users[i].timeout = NEVER;
        event_user_go(&scenario->users[i], 10, 10 * MILLISECOND);
    }
    cluster_await(&scenario->cluster, calls_are_over, scenario, what);
}

static void tear_down(struct table_scenario *scenario)
{
    for (size_t i = 0; i < USERS; i++)
        event_user_free(&scenario->users[i]);
    subscribing_user_free(&scenario->subscriber);
    tagging_user_free(&scenario->tagger);
    cluster_free(&scenario->cluster);
    chronicle_free(&scenario->chronicle);
    wires_free(&scenario->world);
    world_free(&scenario->world);
    free(scenario);
}

uint32_t table_scenario_run(uint64_t seed, bool traces, uint64_t milestones[MILESTONE_COUNT])
{
    struct table_scenario *scenario = NEW(struct table_scenario);
    struct world *world = &scenario->world;
    struct cluster *cluster = &scenario->cluster;
    *world = (struct world){.now = 10 * SECOND, .random = {seed}, .traces = traces};
    world->latency = 10 * MICROSECOND << world_below(world, 9);
    world->socket_bytes = KIB << world_below(world, 8);
    scenario->chronicle.world = world;
    cluster->makes_checkpoints = true;
    faults_choose(&scenario->faults, world);
    cluster_found(cluster, world, faults_include(&scenario->faults, ROT));

    work_under_faults(scenario);
    cluster_await(cluster, calls_are_over, scenario, "with no faults, the calls");
    cluster_await(cluster, is_mended, scenario, "with no faults, the repairs");
    cluster_await(cluster, copies_agree, scenario, "with no faults, the standbys' lag");
    uint32_t lost = faults_devastate(cluster);
    operating_user_free(&scenario->admin);
    /* An append needs f+1 servers of one shard, and few clusters are sure of those without f. */
    if (world->genesis.policy != POLICY_MASK)
        for (size_t i = 0; i < cluster->count; i++)
            if (lost & 1U << i)
                machine_start(&cluster->machines[i]);
    call_more(scenario, "after the power cut, the calls");
    cluster_await(cluster, topics_are_read, scenario, "the read of the stores' topics");
    chronicle_check(&scenario->chronicle);

    for (size_t i = 0; i < MILESTONE_COUNT; i++)
        milestones[i] += world->milestones[i];
    uint32_t digest = world->digest;
    tear_down(scenario);
    return digest;
}
