#include "tests/sim/machine.h"

#include <stdarg.h>
#include <stdio.h>

#include "extent_server/server.h"
#include "paxos/voter.h"
#include "storage_server/server.h"

#define DISK_BYTES (1024 * MIB)

static void run_job(void *subject, uint64_t life);

static void schedule_step(struct machine_lane *lane, void (*step)(void *subject, uint64_t life))
{
    struct machine *machine = lane->machine;
    struct world *world = machine->actor.world;
    world_schedule(world,
                   MAX(machine->stuck_until, world->now) - world->now +
                       world_delay(world, machine->disk_latency),
                   step, lane, machine->life);
}

static void finish_job(void *subject, uint64_t life)
{
    struct machine_lane *lane = subject;
    struct machine *machine = lane->machine;
    if (life != machine->life || actor_defers(&machine->actor, finish_job, lane, life))
        return;
    struct job *job = lane->jobs.items[0];
    vector_shift(&lane->jobs);
    if (lane->jobs.count > 0)
        schedule_step(lane, run_job);
    actor_enter(&machine->actor);
    job->done(job);
    actor_leave(&machine->actor);
}

static void run_job(void *subject, uint64_t life)
{
    struct machine_lane *lane = subject;
    struct machine *machine = lane->machine;
    struct world *world = machine->actor.world;
    if (life != machine->life)
        return;
    struct error error;
    size_t names = machine->disk.names.count;
    int syncs_left = machine->disk.syncs_left;
    machine->disk.has_failed = false;
    if (lane->jobs.items[0]->run(lane->jobs.items[0], &machine->host, &error)) {
        REQUIRE(world, syncs_left < 0 || machine->disk.syncs_left >= 0,
                "node %u went on after a failed sync", machine->id);
        world->milestones[SAW_FILE_RELEASED] += lane == &machine->lanes[LANE_UPKEEP] &&
                                                machine->disk.names.count < names &&
                                                !machine->disk.foreign;
        schedule_step(lane, finish_job);
        return;
    }
    REQUIRE(world, machine->disk.has_failed, "node %u stopped: %s", machine->id, error.message);
    world->milestones[machine->disk.changes_left == 0          ? SAW_STOP_IN_JOB
                      : syncs_left != machine->disk.syncs_left ? SAW_FAILED_SYNC
                                                               : SAW_STOP_WHEN_FULL]++;
    machine_stop(machine, world_one_in(world, 3) ? STOP_CRASH : STOP_POWER_CUT);
}

static void submit(struct host *host, enum lane number, struct job *job)
{
    struct machine_lane *lane = &CONTAINER_OF(host, struct machine, host)->lanes[number];
    vector_push(&lane->jobs, job);
    if (lane->jobs.count == 1)
        schedule_step(lane, run_job);
}

/* What a node tells its operator shows which way it has recovered. */
static const struct {
    const char *text;
    enum milestone milestone;
} signs[] = {
    {"leads the ordering layer from", SAW_ELECTION},
    {"is down", SAW_MARKED_DOWN},
    {"finalizing", SAW_FINALIZE_ADD},
    {"reopening", SAW_REPLACE},
    {"routing around", SAW_BYPASS},
    {"gets a vote", SAW_VOTE_GIVEN},
    {"gives up its vote", SAW_VOTE_TAKEN},
    {"is to copy", SAW_COPY_BEGUN},
    {"cannot be read", SAW_DAMAGE_FOUND},
    {"mended", SAW_MENDED},
    {"nearly full", SAW_DISK_FULL},
    {"has room again", SAW_ROOM_AGAIN},
    {"this node has restarted", SAW_TASK_FORSAKEN},
    {"splitting the table", SAW_OWN_SPLIT},
    {"merging the table", SAW_OWN_MERGE},
    {"is to own", SAW_NEW_OWNER},
    {"wrote a partition's checkpoint", SAW_CHECKPOINT},
    {"restoring a partition", SAW_RESTORE},
    {"putting its partitions aside", SAW_STORE_FAILED},
};

__attribute__((format(printf, 2, 3))) static void note(struct host *host, const char *format, ...)
{
    struct machine *machine = CONTAINER_OF(host, struct machine, host);
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    world_trace(machine->actor.world, "node %u: %s", machine->id, line);
    for (size_t i = 0; i < LENGTH(signs); i++)
        machine->actor.world->milestones[signs[i].milestone] += strstr(line, signs[i].text) != NULL;
}

static void leave_for_good(void *subject, uint64_t life)
{
    struct machine *machine = subject;
    if (machine->life != life)
        return;
    machine->actor.world->milestones[SAW_RETIRED]++;
    machine->is_retired = true;
    machine_stop(machine, STOP_CRASH);
}

static void retire(struct host *host)
{
    struct machine *machine = CONTAINER_OF(host, struct machine, host);
    world_schedule(machine->actor.world, 0, leave_for_good, machine, machine->life);
}

static struct kv *open_tables(struct host *host, size_t memory, struct error *error)
{
    (void)memory, (void)error;
    return &CONTAINER_OF(host, struct machine, host)->tables.kv;
}

static void fit_disk(struct machine *machine)
{
    fake_disk_init(&machine->disk);
    fake_kv_init(&machine->index);
    fake_kv_init(&machine->tables);
    machine->disk.capacity = DISK_BYTES;
    machine->disk.random.state = random_next(&machine->actor.world->random);
    machine->is_blank = true;
    machine->actor.promised = 0;
}

void machine_init(struct machine *machine, struct world *world, const struct node_options *options)
{
    *machine = (struct machine){.id = NO_NODE,
                                .options = *options,
                                .disk_latency = 20 * MICROSECOND << world_below(world, 8)};
    actor_init(&machine->actor, world);
    for (size_t i = 0; i < LANE_COUNT; i++)
        machine->lanes[i].machine = machine;
    fit_disk(machine);
}

void machine_format(struct machine *machine, const struct layout *layout, uint32_t id)
{
    struct error error;
    machine->id = id;
    machine->is_blank = false;
    machine->disk.foreign = 0;
    machine->disk.changes_left = machine->disk.syncs_left = -1;
    REQUIRE(machine->actor.world,
            node_create(&machine->disk.disk, layout, id, layout->version == 1, &error), "%s",
            error.message);
}

static void advance_and_inspect(void *node)
{
    struct machine *machine = CONTAINER_OF(node, struct machine, node);
    struct world *world = machine->actor.world;
    machine->advance(node);
    if (world->inspect)
        world->inspect(world->inspector, node);
}

static bool boot(struct machine *machine, struct error *error)
{
    machine->host = (struct host){.disk = &machine->disk.disk,
                                  .index = &machine->index.kv,
                                  .submit = submit,
                                  .open_tables = open_tables,
                                  .retire = retire,
                                  .note = note};
    if (!member_load_layout(machine->host.disk, &machine->actor.layout, error))
        return false;
    actor_boot(&machine->actor, &machine->host.network, machine->id);
    bool ok = node_open(&machine->node, &machine->host, &machine->options, error);
    machine->advance = machine->host.network.advance;
    machine->host.network.advance = advance_and_inspect;
    return ok;
}

void machine_start(struct machine *machine)
{
    struct world *world = machine->actor.world;
    struct error error;
    if (machine->actor.network || machine->is_blank || machine->is_retired)
        return;
    world_trace(world, "node %u starts", machine->id);
    machine->disk.changes_left = machine->disk.syncs_left = -1;
    machine->disk.has_failed = false;
    if (boot(machine, &error)) {
        REQUIRE(world, ordering_paxos(machine->node.ordering)->promised >= machine->actor.promised,
                "node %u has forgotten a promise", machine->id);
        machine->has_rotten_metadata &= machine->disk.has_failed;
        actor_leave(&machine->actor);
        return;
    }
    /* Several flips can take both copies of a write's outline. */
    bool is_beyond_repair = machine->flips > 1 && error.code == ERROR_DAMAGED;
    REQUIRE(world, machine->disk.has_failed || is_beyond_repair, "node %u cannot recover: %s",
            machine->id, error.message);
    machine_stop(machine, STOP_CRASH);
    if (is_beyond_repair)
        machine_wipe(machine);
}

void machine_stop(struct machine *machine, enum stop how)
{
    struct world *world = machine->actor.world;
    if (how == STOP_POWER_CUT) {
        machine->actor.has_power = false;
        fake_disk_cut_power(&machine->disk, &world->random);
    }
    if (!machine->actor.network)
        return;
    world_trace(world, "node %u %s", machine->id, how == STOP_CRASH ? "crashes" : "loses power");
    world->milestones[how == STOP_CRASH ? SAW_CRASH : SAW_POWER_CUT]++;
    node_close(&machine->node);
    fake_kv_crash(&machine->index, &world->random);
    machine->actor.network = NULL;
    machine->actor.paused_until = 0;
    machine->life++;
    for (size_t i = 0; i < LANE_COUNT; i++)
        vector_free(&machine->lanes[i].jobs);
}

void machine_lose_index(struct machine *machine)
{
    world_trace(machine->actor.world, "node %u loses its index", machine->id);
    machine->actor.world->milestones[SAW_INDEX_LOST]++;
    fake_kv_free(&machine->index);
    fake_kv_init(&machine->index);
    fake_kv_free(&machine->tables);
    fake_kv_init(&machine->tables);
}

/* Metadata has two copies, and a start mends the bad one. */
void machine_rot(struct machine *machine)
{
    static const char *const metadata[] = {"paxos", "paxos", "storage.checkpoint", "layout"};
    struct world *world = machine->actor.world;
    bool is_metadata = !machine->has_rotten_metadata && world_one_in(world, 3);
    const char *prefix = is_metadata              ? metadata[world_below(world, LENGTH(metadata))]
                         : world_one_in(world, 2) ? "storage-"
                                                  : "extent-";
    if (!fake_disk_rot(&machine->disk, &world->random, prefix))
        return;
    world_trace(world, "a bit flips in node %u's %s", machine->id, prefix);
    world->milestones[is_metadata ? SAW_METADATA_ROT : SAW_ROT]++;
    machine->has_rotten_metadata |= is_metadata;
    machine->flips += !is_metadata && *prefix == 's';
    machine->has_rotten_piece |= !is_metadata && *prefix == 'e';
    machine->was_harmed = true;
}

void machine_wipe(struct machine *machine)
{
    if (machine->is_blank || machine->is_retired)
        return;
    world_trace(machine->actor.world, "node %u loses its disk", machine->id);
    machine->actor.world->milestones[SAW_WIPE]++;
    machine_free(machine);
    fit_disk(machine);
    machine->was_harmed = true;
    machine->flips = machine->has_rotten_metadata = 0;
}

bool machine_is_sound(const struct machine *machine)
{
    if (machine->is_retired || machine->id == NO_NODE)
        return true;
    const struct storage_server *storage = machine->node.storage;
    if (!machine->actor.network || !storage)
        return machine->actor.network;
    vector_each (replica, &storage->replicas)
        if ((*replica)->column >= 0 && (*replica)->wounds > 0)
            return false;
    const struct extent_server *extents = storage->extents;
    return (machine->flips == 0 || storage->scrubber.passes >= 2) &&
           extents->shelf.wounds.count == 0 &&
           (!machine->has_rotten_piece || extents->scrubber.passes >= 2);
}

void machine_free(struct machine *machine)
{
    machine_stop(machine, STOP_CRASH);
    fake_disk_free(&machine->disk);
    fake_kv_free(&machine->index);
    fake_kv_free(&machine->tables);
}
