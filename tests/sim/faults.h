/* What goes wrong. Any machine may stop, pause or be cut off, any number at once. Only f of them
 * are frail: their disks may also rot or be lost. */
#pragma once

#include "tests/sim/cluster.h"

enum fault {
    RESET,
    BLACK_HOLE,
    STALL,
    PARTITION,
    PAUSE,
    CRASH,
    POWER_CUT,
    BLACKOUT,
    STOP_IN_JOB,
    FAILED_SYNC,
    STUCK_DISK,
    FULL_DISK,
    ROT,
    WIPE,
    CLOCK_JUMP,
    FAULT_KINDS
};

struct faults {
    struct cluster *cluster;
    uint32_t kinds; /* A bit for each. A run with few kinds goes deeper into those. */
    uint64_t period, end;
    struct machine *frail[COPIES_MAX / 2];
    struct machine *has_bad_clock;
};

void faults_choose(struct faults *faults, struct world *world);
static inline bool faults_include(const struct faults *faults, enum fault kind)
{
    return faults->kinds & 1U << kind;
}

void faults_begin(struct faults *faults, struct cluster *cluster, uint64_t duration);
/* Undoes all that can be undone, and starts the machines that are down. */
void faults_stop(struct faults *faults);

/* Cuts a machine, or one link of it, in one direction or both. */
void faults_partition(struct cluster *cluster, const struct machine *victim, uint64_t duration);
void faults_black_out(struct cluster *cluster);
/* The same, and then starts all but f of the machines. Returns a bit for each of those. */
uint32_t faults_devastate(struct cluster *cluster);
