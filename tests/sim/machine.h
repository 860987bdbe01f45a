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
    uint32_t id;     /* Of the node that it is, or last was. NO_NODE at first. */
    bool is_blank;   /* Its disk holds no node. */
    bool is_retired; /* Its node has been removed. */
    bool was_harmed; /* Its disk has rotted or been lost. */
    bool has_rotten_metadata, has_rotten_piece;
    unsigned flips;
    struct node_options options;
    struct fake_disk disk;
    struct fake_kv index, tables;
    uint64_t disk_latency, stuck_until;

    struct host host;
    struct node node;
    void (*advance)(void *node);
    uint64_t life; /* Counts its stops, so that an earlier life's events are ignored. */
    struct machine_lane lanes[LANE_COUNT];
};

enum stop { STOP_CRASH, STOP_POWER_CUT };

void machine_init(struct machine *machine, struct world *world, const struct node_options *options);
void machine_free(struct machine *machine);

/* Makes a blank machine this node. */
void machine_format(struct machine *machine, const struct layout *layout, uint32_t id);

/* These do nothing to a machine that is already in that state. */
void machine_start(struct machine *machine);
void machine_stop(struct machine *machine, enum stop how);

/* For a machine that is down. */
void machine_lose_index(struct machine *machine);

void machine_rot(struct machine *machine);
void machine_wipe(struct machine *machine);

/* Is it up, with any rot found and mended, or else of no concern? */
bool machine_is_sound(const struct machine *machine);
