/* TCP, simulated: byte streams with delay and bounded buffers, that arrive in arbitrary pieces. */
#pragma once

#include "tests/sim/world.h"

struct transport wires_transport(void);

enum wire_fault {
    WIRE_RESET,      /* Each end is told, at its own time, and some of what was sent is lost. */
    WIRE_BLACK_HOLE, /* Nothing more arrives in one direction or both, and nobody is told. */
    WIRE_STALL,      /* One direction is held up for seconds, and then delivers everything. */
};

/* Breaks a connection chosen at random, if there is one. */
void wires_break_one(struct world *world, enum wire_fault fault);

void wires_free(struct world *world);
