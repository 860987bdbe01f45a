/* One run:
 *
 *   1. Users work, an operator reconfigures, and the log is archived, while faults strike.
 *   2. The faults stop. Every call must end, every copy be restored, and new appends be stored.
 *   3. Sometimes one partition comes to stay. Appends must go on, and the cluster come to rest.
 *   4. Every machine loses power at once, and f of them never return.
 *   5. The whole log is read, and all that anyone saw is checked against it. */
#include "tests/sim/scenario.h"

#include "tests/sim/faults.h"
#include "tests/sim/inspector.h"
#include "tests/sim/users.h"
#include "tests/sim/wires.h"

enum { WRITERS = 4, READERS = 3, MEMBERS = 2 };

struct scenario {
    struct world world;
    struct cluster cluster;
    struct faults faults;
    struct oracle oracle;
    struct writing_user writers[WRITERS];
    struct reading_user readers[READERS], auditor;
    struct consuming_user members[MEMBERS];
    struct curating_user curator;
    struct operating_user admin;
};

static bool appends_are_settled(void *context)
{
    struct scenario *scenario = context;
    for (size_t i = 0; i < WRITERS; i++)
        if (scenario->writers[i].appends_left > 0 || scenario->writers[i].is_claiming)
            return false;
    return scenario->oracle.unsettled == 0;
}

static bool reads_are_over(void *context)
{
    struct scenario *scenario = context;
    for (size_t i = 0; i < READERS; i++)
        if (scenario->readers[i].doing != RESTING)
            return false;
    return true;
}

static bool curator_is_done(void *context)
{
    struct scenario *scenario = context;
    return scenario->curator.is_done;
}

static bool consumer_has_caught_up(void *context)
{
    struct scenario *scenario = context;
    return !scenario->members[0].actor.network ||
           scenario->oracle.consumer.committed > scenario->oracle.acknowledged;
}

static bool repairs_are_done(void *context)
{
    struct scenario *scenario = context;
    return cluster_is_mended(&scenario->cluster) &&
           archive_is_at_rest(&scenario->oracle, cluster_leader(&scenario->cluster)) &&
           !operating_user_is_busy(&scenario->admin);
}

static bool audit_is_over(void *context)
{
    struct scenario *scenario = context;
    return scenario->auditor.is_retired;
}

static void set_up(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    world->latency = 10 * MICROSECOND << world_below(world, 9);
    world->socket_bytes = KIB << world_below(world, 8);
    faults_choose(&scenario->faults, world);
    cluster_found(&scenario->cluster, world, faults_include(&scenario->faults, ROT));
    scenario->oracle = (struct oracle){
        .world = world, .cluster = &scenario->cluster, .has_tags = world_one_in(world, 4)};
    world->inspect = inspect;
    world->inspector = &scenario->oracle;
}

static void hire_writers(struct scenario *scenario)
{
    bool has_claims = world_one_in(&scenario->world, 3);
    for (uint32_t i = 0; i < WRITERS; i++)
        writing_user_init(&scenario->writers[i], &scenario->oracle, i, has_claims && i < 2);
}

static void work_under_faults(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    struct oracle *oracle = &scenario->oracle;
    uint64_t duration = SECOND + world_below(world, 8 * SECOND);
    bool trims = world_one_in(world, 2), is_impatient = world_one_in(world, 4);
    bool has_consumer = world_one_in(world, 3);
    bool has_curator = world_one_in(world, 3);
    oracle->appends_may_fail =
        trims || is_impatient || has_curator || !scenario->cluster.archive.is_on_demand;
    if (has_curator)
        curating_user_init(&scenario->curator, oracle);
    oracle->disks_may_fill = faults_include(&scenario->faults, FULL_DISK);
    oracle->clocks_are_checked = world->genesis.failures > 0;
    for (uint32_t i = 0; i < WRITERS; i++) {
        scenario->writers[i].producer.timeout = is_impatient ? SECOND / 2 : NEVER;
        writing_user_go(&scenario->writers[i], 20 + world_below(world, 200), duration);
    }
    for (size_t i = 0; i < READERS; i++)
        reading_user_init(&scenario->readers[i], oracle, trims && i == 0, false);
    for (size_t i = 0; has_consumer && i < MEMBERS; i++)
        consuming_user_init(&scenario->members[i], oracle);
    operating_user_init(&scenario->admin, &scenario->cluster,
                        world_one_in(world, 2) ? duration : 0);
    faults_begin(&scenario->faults, &scenario->cluster, duration);
    world_run_for(world, duration);
}

static void append_more(struct scenario *scenario, const char *what)
{
    for (size_t i = 0; i < WRITERS; i++) {
        scenario->writers[i].producer.timeout = NEVER;
        writing_user_go(&scenario->writers[i], 10, 10 * MILLISECOND);
    }
    cluster_await(&scenario->cluster, appends_are_settled, scenario, what);
}

static void recover(struct scenario *scenario)
{
    faults_stop(&scenario->faults);
    for (size_t i = 0; i < READERS; i++)
        scenario->readers[i].is_retired = true;
    cluster_await(&scenario->cluster, appends_are_settled, scenario, "with no faults, the appends");
    cluster_await(&scenario->cluster, reads_are_over, scenario, "with no faults, the reads");
    curating_user_retire(&scenario->curator);
    cluster_await(&scenario->cluster, curator_is_done, scenario,
                  "with no faults, the curator's work");
    cluster_await(&scenario->cluster, consumer_has_caught_up, scenario,
                  "with no faults, the consumer's lag");
    for (size_t i = 0; i < MEMBERS; i++)
        consuming_user_free(&scenario->members[i]);
    /* Until a silent connection is given up, an append sent into it can still end as unknown. */
    world_run_for(&scenario->world, 8 * SECOND);
    cluster_await(&scenario->cluster, repairs_are_done, scenario, "with no faults, the repairs");
    scenario->oracle.appends_may_fail = scenario->oracle.disks_may_fill = false;
    append_more(scenario, "with no faults, the last appends");
}

/* Could every shard do without any one node? */
static bool can_spare_a_node(const struct layout *layout)
{
    uint32_t servers = 0;
    bool has_domains = false;
    vector_each (node, &layout->nodes) {
        servers += node->facts.standing == NODE_ACTIVE && (node->facts.roles & ROLE_STORAGE);
        has_domains |= *node->domain != '\0';
    }
    return layout->failures > 0 &&
           (layout->policy == POLICY_MASK || (servers > layout->copies && !has_domains));
}

static uint64_t count_upheavals(const struct world *world)
{
    return world->milestones[SAW_ELECTION] + world->milestones[SAW_MARKED_DOWN] +
           world->milestones[SAW_FINALIZE_ADD] + world->milestones[SAW_REPLACE] +
           world->milestones[SAW_OPEN];
}

static void endure_a_partition(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    struct cluster *cluster = &scenario->cluster;
    const struct machine *leader = cluster_leader(cluster);
    if (!leader || !can_spare_a_node(&leader->actor.layout) || world->latency > MILLISECOND)
        return;
    world->milestones[SAW_LASTING_CUT]++;
    /* With so short a delay, the log may be archived past a session before that is resolved. */
    scenario->oracle.appends_may_fail = !cluster->archive.is_on_demand;
    faults_partition(
        cluster,
        world_one_in(world, 3) ? leader : &cluster->machines[world_below(world, cluster->count)],
        1000 * SECOND);
    append_more(scenario, "with one partition, the appends");
    world_run_for(world, 8 * SECOND + cluster->repair_delay);
    uint64_t upheavals = count_upheavals(world);
    append_more(scenario, "with one partition, the later appends");
    world_run_for(world, 4 * SECOND);
    REQUIRE(world, scenario->oracle.tenures.count > 0 || count_upheavals(world) == upheavals,
            "with one partition, the elections or seals never ended");
    memset(world->blocked_until, 0, sizeof world->blocked_until);
}

/* The limit is in simulated time, and far from the usual 300 ms, which slow disks add to. */
static void fail_over_promptly(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    struct cluster *cluster = &scenario->cluster;
    if (!can_spare_a_node(&world->genesis) || world->latency > 100 * MICROSECOND)
        return;
    world_run_for(world, SECOND);
    append_more(scenario, "the first appends");
    uint64_t start = world->now;
    world->milestones[SAW_TIMED_FAILOVER]++;
    actor_pause(&cluster->machines[world_below(world, cluster->count)].actor, 2 * SECOND);
    append_more(scenario, "with one node frozen, the appends");
    REQUIRE(world, world->now - start < 1500 * MILLISECOND,
            "one frozen node held up appends for long");
}

static void audit_after_disaster(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    faults_devastate(&scenario->cluster);

    layout_copy(&world->genesis, &scenario->admin.actor.layout);
    operating_user_free(&scenario->admin);
    reading_user_init(&scenario->auditor, &scenario->oracle, false, true);
    cluster_await(&scenario->cluster, audit_is_over, scenario, "the read of the whole log");
    curating_user_retire(&scenario->curator);
    cluster_await(&scenario->cluster, curator_is_done, scenario, "the last read of the snapshot");
    oracle_check_history(&scenario->oracle, scenario->auditor.plan.end - 1);
}

static void tear_down(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    for (size_t i = 0; i < WRITERS; i++)
        writing_user_free(&scenario->writers[i]);
    for (size_t i = 0; i < READERS; i++)
        reading_user_free(&scenario->readers[i]);
    reading_user_free(&scenario->auditor);
    curating_user_free(&scenario->curator);
    cluster_free(&scenario->cluster);
    oracle_free(&scenario->oracle);
    wires_free(world);
    world_free(world);
    free(scenario);
}

uint32_t scenario_run(uint64_t seed, bool traces, uint64_t milestones[MILESTONE_COUNT])
{
    struct scenario *scenario = NEW(struct scenario);
    scenario->world = (struct world){.now = 10 * SECOND, .random = {seed}, .traces = traces};
    set_up(scenario);
    hire_writers(scenario);
    if (world_one_in(&scenario->world, 8))
        fail_over_promptly(scenario);
    work_under_faults(scenario);
    recover(scenario);
    if (world_one_in(&scenario->world, 5))
        endure_a_partition(scenario);
    audit_after_disaster(scenario);
    for (size_t i = 0; i < MILESTONE_COUNT; i++)
        milestones[i] += scenario->world.milestones[i];
    uint32_t digest = scenario->world.digest;
    tear_down(scenario);
    return digest;
}
