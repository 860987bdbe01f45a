/* Checks what users cannot see: each new state of the catalogue against the disks and the rules. */
#pragma once

#include "tests/sim/oracle.h"

/* For the world, after each step of each node. The context is the oracle. */
void inspect(void *context, const struct node *node);

/* Is every extent whole and in its best code, with no garbage left on any disk? */
bool archive_is_at_rest(const struct oracle *oracle, const struct machine *leader);
