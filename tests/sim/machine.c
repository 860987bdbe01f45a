#include "tests/sim/machine.h"

#include <stdarg.h>
#include <stdio.h>

static void run_job(void *subject, uint64_t life);

static void schedule_step(struct machine_lane *lane, void (*step)(void *subject, uint64_t life))
{
    struct machine *machine = lane->machine;
    struct world *world = machine->actor.world;
    world_schedule(world, world_delay(world, machine->disk_latency), step, lane, machine->life);
}

static void finish_job(void *subject, uint64_t life)
{
    struct machine_lane *lane = subject;
    struct machine *machine = lane->machine;
    if (life != machine->life)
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
    if (lane->jobs.items[0]->run(lane->jobs.items[0], &machine->host, &error)) {
        world->milestones[SAW_FILE_RELEASED] += machine->disk.names.count < names;
        schedule_step(lane, finish_job);
        return;
    }
    REQUIRE(world, machine->disk.changes_left == 0, "node %u stopped: %s", machine->id,
            error.message);
    world->milestones[SAW_STOP_IN_JOB]++;
    machine_stop(machine, world_one_in(world, 3) ? STOP_CRASH : STOP_POWER_CUT);
}

static void submit(struct host *host, enum lane number, struct job *job)
{
    struct machine_lane *lane = &CONTAINER_OF(host, struct machine, host)->lanes[number];
    vector_push(&lane->jobs, job);
    if (lane->jobs.count == 1)
        schedule_step(lane, run_job);
}

__attribute__((format(printf, 2, 3))) static void note(struct host *host, const char *format, ...)
{
    struct machine *machine = CONTAINER_OF(host, struct machine, host);
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    world_trace(machine->actor.world, "node %u: %s", machine->id, line);
}

void machine_init(struct machine *machine, struct world *world, uint32_t id,
                  const struct node_options *options)
{
    *machine = (struct machine){.actor = {.world = world, .has_power = true},
                                .id = id,
                                .options = *options,
                                .disk_latency = 20 * MICROSECOND << world_below(world, 8)};
    for (size_t i = 0; i < LANE_COUNT; i++)
        machine->lanes[i].machine = machine;
    fake_disk_init(&machine->disk);
    fake_kv_init(&machine->index);
    struct error error;
    REQUIRE(world, node_create(&machine->disk.disk, world->layout.nodes.items[id].roles, &error),
            "%s", error.message);
}

void machine_start(struct machine *machine)
{
    struct world *world = machine->actor.world;
    if (machine->actor.network)
        return;
    world_trace(world, "node %u starts", machine->id);
    machine->disk.changes_left = -1;
    machine->host = (struct host){
        .disk = &machine->disk.disk, .index = &machine->index.kv, .submit = submit, .note = note};
    actor_boot(&machine->actor, world, &machine->host.network, machine->id);
    struct error error;
    REQUIRE(world, node_open(&machine->node, &machine->host, &machine->options, &error),
            "node %u cannot recover: %s", machine->id, error.message);
    actor_leave(&machine->actor);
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
}

void machine_free(struct machine *machine)
{
    machine_stop(machine, STOP_CRASH);
    fake_disk_free(&machine->disk);
    fake_kv_free(&machine->index);
}
