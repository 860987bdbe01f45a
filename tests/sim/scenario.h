#pragma once

#include "tests/sim/world.h"

/* Makes up a cluster, a load and faults from the seed, and aborts if a promise is broken.
 * Adds to the milestones, and returns a digest of all that happened. */
uint32_t scenario_run(uint64_t seed, bool traces, uint64_t milestones[MILESTONE_COUNT]);
/* The same for the partition layer. */
uint32_t table_scenario_run(uint64_t seed, bool traces, uint64_t milestones[MILESTONE_COUNT]);
