/* A simulated machine that runs the real node on a fake disk and index. */
#pragma once

#include "cli/node.h"
#include "tests/sim/fake_disk.h"
#include "tests/sim/fake_kv.h"
#include "tests/sim/world.h"

struct machine_lane {
    struct machine *machine;
    VECTOR(struct job *) jobs; /* The first is under way. */
};

struct machine {
    struct actor actor;
    uint32_t id;
    struct node_options options;
    struct fake_disk disk;
    struct fake_kv index;
    uint64_t disk_latency;

    struct host host;
    struct node node;
    uint64_t life; /* Counts its stops, so that an earlier life's events are ignored. */
    struct machine_lane lanes[LANE_COUNT];
};

enum stop { STOP_CRASH, STOP_POWER_CUT };

void machine_init(struct machine *machine, struct world *world, uint32_t id,
                  const struct node_options *options);
void machine_free(struct machine *machine);

/* These do nothing to a machine that is already in that state. */
void machine_start(struct machine *machine);
void machine_stop(struct machine *machine, enum stop how);

/* For a machine that is down. */
void machine_lose_index(struct machine *machine);
