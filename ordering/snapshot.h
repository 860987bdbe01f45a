/* The whole catalogue as bytes: a Layout, an Ordered, a Registry and an Archive message, each
 * after its size. */
#pragma once

#include "ordering/catalogue.h"

void catalogue_snapshot(const struct catalogue *catalogue, byte_vector *out);

/* False, with nothing changed, if the bytes make no sense. */
bool catalogue_restore(struct catalogue *catalogue, struct slice snapshot);
