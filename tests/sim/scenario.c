/* One run:
 *
 *   1. Users work while faults strike.
 *   2. The faults stop. Every call must end, and new appends must be stored.
 *   3. Every machine loses power at once, and f of them never return.
 *   4. The whole log is read, and all that anyone saw is checked against it. */
#include "tests/sim/scenario.h"

#include "tests/sim/users.h"
#include "tests/sim/wires.h"

#define RECOVERY_TIME_MAX (60 * SECOND)

enum { MACHINES_MAX = 16, WRITERS = 3, READERS = 3 };

struct scenario {
    struct world world;
    struct oracle oracle;
    struct machine machines[MACHINES_MAX];
    size_t machine_count;
    struct writing_user writers[WRITERS];
    struct reading_user readers[READERS], auditor;
    uint64_t faults_end, fault_period;
    size_t fault_kinds; /* A bit for each. A run with few kinds goes deeper into those. */
};

static uint32_t add_node(struct layout *layout, uint32_t roles)
{
    char *address = format_string("%zu", layout->nodes.count);
    layout_add_node(layout, address, "", roles);
    free(address);
    return (uint32_t)layout->nodes.count - 1;
}

static void add_aggregators(struct world *world)
{
    struct layout *layout = &world->layout;
    uint32_t first = (uint32_t)layout->nodes.count, count = 1 + (uint32_t)world_below(world, 3);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t node = add_node(layout, ROLE_AGGREGATOR);
        if (i > 0 && !world_one_in(world, 3))
            layout->nodes.items[node].parent = first + (uint32_t)world_below(world, i);
    }
    vector_each (shard, &layout->shards)
        shard->aggregator = first + (uint32_t)world_below(world, count);
}

static void make_layout(struct world *world)
{
    struct layout *layout = &world->layout;
    uint32_t f = world_one_in(world, 10) ? 0 : world_one_in(world, 8) ? 2 : 1;
    layout->cluster = 1;
    layout->failures = f;
    layout->copies = world_one_in(world, 3) ? f + 1 : 2 * f + 1;

    bool roles_are_apart = world_one_in(world, 3);
    uint32_t servers = 2 * f + 1 + (uint32_t)world_below(world, 3);
    for (uint32_t i = 0; i < servers; i++)
        add_node(layout, ROLE_STORAGE | (!roles_are_apart && i <= 2 * f ? ROLE_ORDERING : 0));
    for (uint32_t i = 0; roles_are_apart && i <= 2 * f; i++)
        add_node(layout, ROLE_ORDERING);
    for (uint64_t shards = 1 + world_below(world, 3), next = 0; shards > 0; shards--) {
        struct layout_shard shard = {.aggregator = NO_NODE};
        for (uint32_t column = 0; column < layout->copies; column++)
            shard.servers[column] = (uint32_t)(next++ % servers);
        vector_push(&layout->shards, shard);
    }
    if (world_one_in(world, 3))
        add_aggregators(world);
    world_trace(world, "%zu nodes, %zu shards of %u servers, f = %u", layout->nodes.count,
                layout->shards.count, layout->copies, f);
}

/* Tiny limits, so that a short run fills windows, rolls files and compacts many times. */
static struct node_options make_options(struct world *world)
{
    uint64_t store = random_next(&world->random);
    return (struct node_options){.paxos = {store, 8 * KIB << world_below(world, 6)},
                                 .storage = {.store_id = store,
                                             .file_bytes = 8 * KIB << world_below(world, 5),
                                             .write_bytes = 4 * KIB << world_below(world, 3),
                                             .checkpoint_bytes = 16 * KIB << world_below(world, 6),
                                             .window_bytes = 2 * KIB << world_below(world, 5),
                                             .cache_bytes = KIB << world_below(world, 8),
                                             .scan_bytes = KIB << world_below(world, 6)}};
}

static void restart(void *subject, uint64_t life)
{
    struct machine *machine = subject;
    if (machine->actor.network || machine->life != life)
        return;
    if (world_one_in(machine->actor.world, 10))
        machine_lose_index(machine);
    machine_start(machine);
}

static void schedule_restarts(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    for (size_t i = 0; i < scenario->machine_count; i++) {
        struct machine *machine = &scenario->machines[i];
        if (!machine->actor.network)
            world_schedule(world,
                           world_below(world, world_one_in(world, 3) ? 6 * SECOND : SECOND / 4),
                           restart, machine, machine->life);
    }
}

static void black_out(struct scenario *scenario)
{
    scenario->world.milestones[SAW_BLACKOUT]++;
    for (size_t i = 0; i < scenario->machine_count; i++)
        machine_stop(&scenario->machines[i], STOP_POWER_CUT);
}

enum fault {
    RESET,
    BLACK_HOLE,
    STALL,
    CUT_OFF,
    CRASH,
    POWER_CUT,
    STOP_IN_JOB,
    BLACKOUT,
    FAULT_KINDS
};

/* Half the time it is a leader, if there is one. */
static struct machine *choose_victim(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    size_t first = world_below(world, scenario->machine_count);
    for (size_t i = 0, tries = world_one_in(world, 2) ? scenario->machine_count : 0; i < tries;
         i++) {
        struct machine *machine = &scenario->machines[(first + i) % scenario->machine_count];
        if (machine->actor.network && machine->node.ordering &&
            ordering_leader(machine->node.ordering) == machine->id)
            return machine;
    }
    return &scenario->machines[first];
}

static void strike(struct scenario *scenario, enum fault fault)
{
    struct world *world = &scenario->world;
    struct machine *victim = choose_victim(scenario);
    if (fault <= STALL) {
        static const enum wire_fault kinds[] = {WIRE_RESET, WIRE_BLACK_HOLE, WIRE_STALL};
        for (uint64_t count = 1 + world_below(world, 6); count > 0; count--)
            wires_break_one(world, kinds[fault]);
    } else if (fault == CUT_OFF) {
        world_trace(world, "node %u is cut off", victim->id);
        world->milestones[SAW_CUT_OFF]++;
        victim->actor.cut_off_until = world->now + world_below(world, 3 * SECOND);
    } else if (fault == STOP_IN_JOB) {
        victim->disk.changes_left = (int)world_below(world, 30);
    } else if (fault != BLACKOUT) {
        machine_stop(victim, fault == CRASH ? STOP_CRASH : STOP_POWER_CUT);
    } else if (world_one_in(world, 3)) {
        black_out(scenario);
    }
}

static void strike_again(void *subject, uint64_t unused)
{
    (void)unused;
    struct scenario *scenario = subject;
    struct world *world = &scenario->world;
    if (world->now >= scenario->faults_end)
        return;
    enum fault fault = (enum fault)world_below(world, FAULT_KINDS);
    if (scenario->fault_kinds & 1U << fault)
        strike(scenario, fault);
    schedule_restarts(scenario);
    world_schedule(world, world_below(world, 2 * scenario->fault_period), strike_again, scenario,
                   0);
}

static bool appends_are_settled(const struct scenario *scenario)
{
    for (size_t i = 0; i < WRITERS; i++)
        if (scenario->writers[i].appends_left > 0)
            return false;
    return scenario->oracle.unsettled == 0;
}

static bool reads_are_over(const struct scenario *scenario)
{
    for (size_t i = 0; i < READERS; i++)
        if (scenario->readers[i].doing != RESTING)
            return false;
    return true;
}

static bool audit_is_over(const struct scenario *scenario)
{
    return scenario->auditor.is_retired;
}

static void await(struct scenario *scenario, bool (*condition)(const struct scenario *),
                  const char *what)
{
    struct world *world = &scenario->world;
    for (uint64_t deadline = world->now + RECOVERY_TIME_MAX; !condition(scenario);
         world_run_for(world, 20 * MILLISECOND))
        REQUIRE(world, world->now < deadline, "with no faults, %s never ended", what);
}

static void set_up(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    world->latency = 10 * MICROSECOND << world_below(world, 9);
    world->socket_bytes = KIB << world_below(world, 8);
    make_layout(world);
    scenario->machine_count = world->layout.nodes.count;
    scenario->oracle = (struct oracle){.world = world, .machines = scenario->machines};
    for (uint32_t i = 0; i < scenario->machine_count; i++) {
        struct machine *machine = &scenario->machines[i];
        struct node_options options = make_options(world);
        machine_init(machine, world, i, &options);
        machine->actor.clock_skew = (int64_t)world_below(world, 2 * SECOND) - (int64_t)SECOND;
        vector_push(&world->listeners, &machine->actor);
    }
    for (size_t i = 0; i < scenario->machine_count; i++)
        machine_start(&scenario->machines[i]);
}

static void work_under_faults(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    uint64_t duration = SECOND + world_below(world, 8 * SECOND);
    bool trims = world_one_in(world, 2), is_impatient = world_one_in(world, 4);
    scenario->oracle.appends_may_fail = trims || is_impatient;
    for (uint32_t i = 0; i < WRITERS; i++) {
        writing_user_init(&scenario->writers[i], &scenario->oracle, i,
                          is_impatient ? SECOND / 2 : 1000 * SECOND);
        writing_user_go(&scenario->writers[i], 20 + world_below(world, 300), duration);
    }
    for (size_t i = 0; i < READERS; i++)
        reading_user_init(&scenario->readers[i], &scenario->oracle, trims && i == 0, false);

    scenario->faults_end = world->now + duration;
    scenario->fault_period = 40 * MILLISECOND << world_below(world, 5);
    scenario->fault_kinds = world_below(world, 1U << FAULT_KINDS);
    strike_again(scenario, 0);
    world_run_for(world, duration);
}

static void recover(struct scenario *scenario)
{
    world_trace(&scenario->world, "the faults stop");
    for (size_t i = 0; i < scenario->machine_count; i++) {
        scenario->machines[i].disk.changes_left = -1;
        machine_start(&scenario->machines[i]);
    }
    for (size_t i = 0; i < READERS; i++)
        scenario->readers[i].is_retired = true;
    await(scenario, appends_are_settled, "the appends");
    await(scenario, reads_are_over, "the reads");

    /* Until a silent connection is given up, an append sent into it can still end as unknown. */
    world_run_for(&scenario->world, 8 * SECOND);
    scenario->oracle.appends_may_fail = false;
    for (size_t i = 0; i < WRITERS; i++) {
        scenario->writers[i].producer.timeout = 1000 * SECOND;
        writing_user_go(&scenario->writers[i], 10, 10 * MILLISECOND);
    }
    await(scenario, appends_are_settled, "the last appends");
}

static void audit_after_disaster(struct scenario *scenario)
{
    struct world *world = &scenario->world;
    black_out(scenario);
    for (size_t i = 0; i < scenario->machine_count; i++)
        scenario->machines[i].life++; /* Cancels the restarts that are still to come. */
    uint32_t lost = 0;
    for (uint32_t i = 0; i < world->layout.failures; i++)
        lost |= 1U << world_below(world, scenario->machine_count);
    for (size_t i = 0; i < scenario->machine_count; i++)
        if (!(lost & 1U << i))
            machine_start(&scenario->machines[i]);

    reading_user_init(&scenario->auditor, &scenario->oracle, false, true);
    await(scenario, audit_is_over, "the read of the whole log");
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
    for (size_t i = 0; i < scenario->machine_count; i++)
        machine_free(&scenario->machines[i]);
    oracle_free(&scenario->oracle);
    wires_free(world);
    layout_free(&world->layout);
    vector_free(&world->listeners);
    vector_free(&world->events);
    free(scenario);
}

uint32_t scenario_run(uint64_t seed, bool traces, uint64_t milestones[MILESTONE_COUNT])
{
    struct scenario *scenario = NEW(struct scenario);
    scenario->world = (struct world){.now = 10 * SECOND, .random = {seed}, .traces = traces};
    set_up(scenario);
    work_under_faults(scenario);
    recover(scenario);
    audit_after_disaster(scenario);

    for (size_t i = 0; i < MILESTONE_COUNT; i++)
        milestones[i] += scenario->world.milestones[i];
    uint32_t digest = scenario->world.digest;
    tear_down(scenario);
    return digest;
}
