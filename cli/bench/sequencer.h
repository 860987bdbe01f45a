/* The baseline, after Corfu: one process hands out positions from a counter, a request for each
 * write. It syncs nothing and has no copies, and it runs on the same runtime as the ordering layer.
 */
#pragma once

#include "cli/bench/schedule.h"
#include "wire/link.h"

/* Serves as node 0 of the layout until it is killed. Call it in a process of its own. */
__attribute__((noreturn)) void sequencer_serve(struct layout *layout);

struct sequencer_client {
    struct sequencer_load *load;
    struct link link;
    uint64_t asked, answered;
    uint64_t tick; /* In which the last write that was answered was created. */
    uint64_t position;
};

/* Offers the setup's writes over as many connections as it has reporters. It does no I/O. */
struct sequencer_load {
    struct network *network;
    VECTOR(struct sequencer_client) clients;
    struct schedule schedule;
    uint64_t answers, cover, progress_at;
    bool is_done;
    struct error error; /* Its code is set once it has failed. */
};

void sequencer_load_init(struct sequencer_load *load, struct network *network,
                         const struct cuts_setup *setup);
void sequencer_load_advance(struct sequencer_load *load);
void sequencer_load_free(struct sequencer_load *load);
