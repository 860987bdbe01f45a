#include "tests/sim/faults.h"

#include "tests/sim/wires.h"

#define YEAR (365 * 86400 * (int64_t)SECOND)

void faults_choose(struct faults *faults, struct world *world)
{
    faults->period = 40 * MILLISECOND << world_below(world, 5);
    faults->kinds = (uint32_t)world_below(world, 1U << FAULT_KINDS);
    if (world_one_in(world, 2))
        faults->kinds &= (uint32_t)world_below(world, 1U << FAULT_KINDS);
}

static struct machine *any_machine(struct cluster *cluster)
{
    return &cluster->machines[world_below(cluster->world, cluster->count)];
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

static void schedule_restarts(struct cluster *cluster)
{
    struct world *world = cluster->world;
    for (size_t i = 0; i < cluster->count; i++) {
        struct machine *machine = &cluster->machines[i];
        if (!machine->actor.network)
            world_schedule(world,
                           world_below(world, world_one_in(world, 3) ? 6 * SECOND : SECOND / 4),
                           restart, machine, machine->life);
    }
}

void faults_black_out(struct cluster *cluster)
{
    cluster->world->milestones[SAW_BLACKOUT]++;
    for (size_t i = 0; i < cluster->count; i++)
        machine_stop(&cluster->machines[i], STOP_POWER_CUT);
}

void faults_partition(struct cluster *cluster, const struct machine *victim, uint64_t duration)
{
    struct world *world = cluster->world;
    uint64_t directions = 1 + world_below(world, 3), until = world->now + duration;
    const struct actor *only = world_one_in(world, 3) ? &any_machine(cluster)->actor : NULL;
    bool spares_clients = world_one_in(world, 2);
    world_trace(world, "node %u is cut off from %s, directions %d", victim->id,
                only             ? "one node"
                : spares_clients ? "the nodes"
                                 : "everyone",
                (int)directions);
    world->milestones[only ? SAW_LINK_BLOCKED : directions == 3 ? SAW_CUT_OFF : SAW_ONE_WAY]++;
    vector_each (item, &world->actors) {
        const struct actor *other = *item;
        if (only ? other != only : spares_clients && other->is_client)
            continue;
        if (directions & 1)
            world->blocked_until[victim->actor.number][other->number] = until;
        if (directions & 2)
            world->blocked_until[other->number][victim->actor.number] = until;
    }
}

static void free_disk(void *subject, uint64_t unused)
{
    (void)unused;
    ((struct machine *)subject)->disk.foreign = 0;
}

/* Another program takes nearly all that is left, or all of it. */
static void fill_disk(struct machine *machine, uint64_t duration)
{
    struct world *world = machine->actor.world;
    struct disk_space space;
    if (machine->disk.foreign || machine->disk.disk.space(&machine->disk.disk, &space) < 0)
        return;
    uint64_t left =
        world_one_in(world, 3) ? 0 : world_below(world, 2 * machine->options.storage.reserve_bytes);
    world_trace(world, "node %u's disk fills", machine->id);
    machine->disk.foreign = space.free - MIN(left, space.free);
    world_schedule(world, duration, free_disk, machine, 0);
}

static void strike_disk(struct faults *faults, struct machine *victim, enum fault fault)
{
    struct cluster *cluster = faults->cluster;
    struct world *world = cluster->world;
    uint32_t f = world->genesis.failures;
    struct machine *frail = f > 0 ? faults->frail[world_below(world, f)] : NULL;
    uint64_t duration = world_below(world, 8 * SECOND);
    if (fault == STOP_IN_JOB) {
        victim->disk.changes_left = (int)world_below(world, 30);
    } else if (fault == FAILED_SYNC) {
        victim->disk.syncs_left = (int)world_below(world, 10);
    } else if (fault == STUCK_DISK && world_one_in(world, 4)) {
        world_trace(world, "node %u's disk hangs", victim->id);
        world->milestones[SAW_STUCK_DISK]++;
        victim->stuck_until = world->now + duration;
    } else if (fault == FULL_DISK) {
        bool fills_all = world_one_in(world, 4);
        for (size_t i = 0; i < cluster->count; i++)
            if (fills_all || &cluster->machines[i] == victim)
                fill_disk(&cluster->machines[i], duration);
    } else if (fault == ROT && frail) {
        machine_rot(frail);
    } else if (fault == WIPE && frail && world_one_in(world, 3)) {
        machine_wipe(frail);
    }
}

static void strike(struct faults *faults, enum fault fault)
{
    static const enum wire_fault wire_faults[] = {WIRE_RESET, WIRE_BLACK_HOLE, WIRE_STALL};
    struct cluster *cluster = faults->cluster;
    struct world *world = cluster->world;
    struct machine *victim = world_one_in(world, 2) ? cluster_leader(cluster) : NULL;
    victim = victim ? victim : any_machine(cluster);
    if (fault <= STALL) {
        for (uint64_t count = 1 + world_below(world, 6); count > 0; count--)
            wires_break_one(world, wire_faults[fault]);
    } else if (fault == PARTITION) {
        faults_partition(cluster, victim, world_below(world, 4 * SECOND));
    } else if (fault == PAUSE) {
        struct actor *anyone = world->actors.items[world_below(world, world->actors.count)];
        if (world_one_in(world, 2))
            actor_pause(anyone, world_below(world, 5 * SECOND));
        else
            actor_pause(&victim->actor, world_below(world, 3 * SECOND));
    } else if (fault == CRASH || fault == POWER_CUT) {
        machine_stop(victim, fault == CRASH ? STOP_CRASH : STOP_POWER_CUT);
    } else if (fault == BLACKOUT) {
        if (world_one_in(world, 3))
            faults_black_out(cluster);
    } else if (fault == CLOCK_JUMP) {
        world->milestones[SAW_CLOCK_JUMP]++;
        faults->has_bad_clock->actor.clock_skew = ((int64_t)world_below(world, 3) - 1) * YEAR;
    } else {
        strike_disk(faults, victim, fault);
    }
}

static void strike_again(void *subject, uint64_t unused)
{
    (void)unused;
    struct faults *faults = subject;
    struct world *world = faults->cluster->world;
    if (world->now >= faults->end)
        return;
    /* Twice, so that adding kinds does not thin each out. */
    enum fault fault = (enum fault)world_below(world, FAULT_KINDS);
    if (!faults_include(faults, fault))
        fault = (enum fault)world_below(world, FAULT_KINDS);
    if (faults_include(faults, fault))
        strike(faults, fault);
    schedule_restarts(faults->cluster);
    world_schedule(world, world_below(world, 2 * faults->period), strike_again, faults, 0);
}

void faults_begin(struct faults *faults, struct cluster *cluster, uint64_t duration)
{
    faults->cluster = cluster;
    faults->end = cluster->world->now + duration;
    for (size_t i = 0; i < COPIES_MAX / 2; i++)
        faults->frail[i] = any_machine(cluster);
    faults->has_bad_clock = any_machine(cluster);
    strike_again(faults, 0);
}

void faults_stop(struct faults *faults)
{
    struct cluster *cluster = faults->cluster;
    world_trace(cluster->world, "the faults stop");
    for (size_t i = 0; i < cluster->count; i++) {
        struct machine *machine = &cluster->machines[i];
        machine->disk.changes_left = machine->disk.syncs_left = -1;
        machine->disk.foreign = 0;
        /* A restart shows whether rot has left it able to start. */
        if (machine->was_harmed)
            machine_stop(machine, STOP_CRASH);
        machine_start(machine);
    }
}

uint32_t faults_devastate(struct cluster *cluster)
{
    struct world *world = cluster->world;
    faults_black_out(cluster);
    for (size_t i = 0; i < cluster->count; i++)
        cluster->machines[i].life++; /* Cancels the restarts that are still to come. */
    uint32_t lost = 0;
    for (uint32_t i = 0; i < world->genesis.failures; i++)
        lost |= 1U << world_below(world, cluster->count);
    for (size_t i = 0; i < cluster->count; i++)
        if (!(lost & 1U << i))
            machine_start(&cluster->machines[i]);
    return lost;
}
