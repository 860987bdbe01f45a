/* Stands in for a layout's emulated nodes: it reports counts that grow at a steady rate, and checks
 * and times the runs that come back. It does no I/O.
 *
 * All of them share one network, which is told whom it speaks for before each dial. */
#pragma once

#include "cli/bench/cuts.h"
#include "cli/bench/ledger.h"
#include "wire/link.h"

/* A leaf aggregator, or a storage server. */
struct reporter {
    struct emulator *emulator;
    uint32_t node;
    uint8_t column;
    struct link link;
    struct ledger ledger;
    uint64_t reported_tick;
};

/* Opens the segments of the reporters' shards, as each of their servers in turn. */
struct enrolment {
    size_t reporter;
    uint32_t column;
    struct link link;
};

struct emulator {
    struct network *network;
    const struct cuts_setup *setup;
    VECTOR(struct reporter) reporters;
    struct enrolment enrolment;
    struct schedule schedule; /* It starts when the enrolment is over. */
    uint64_t first_tail, tail, slot, reports;
    uint64_t progress_at;
    uint64_t layout_version; /* In which every real node was up, or 0. */
    size_t answered;         /* Reporters that have had a run. */
    bool is_done;
    struct error error; /* Its code is set once it has failed. */

    VECTOR(struct shard_report) out_shards;
    VECTOR(struct segment_count) out_counts;
};

/* `emulator` is all zero. It fails at once if the network's layout is not the benchmark's. */
void emulator_init(struct emulator *emulator, struct network *network,
                   const struct cuts_setup *setup);
void emulator_advance(struct emulator *emulator);

/* Those that were created after the warm-up, and have positions. */
uint64_t emulator_records(const struct emulator *emulator);

/* The network must be closed first. */
void emulator_free(struct emulator *emulator);

/* enrolment.c. True once it is over. */
bool enrolment_advance(struct emulator *emulator);
