/* Turns counts into runs. A cut says how far segments have come in one of two ways:
 *
 * - As a report does. That is right whatever the slots before it turn out to hold.
 * - As growth from the catalogue before it, which takes a tenth of the bytes. A leader may say that
 *   only when it has applied every earlier slot. */
#pragma once

#include "ordering/catalogue.h"

/* The second form of a report whose shards ascend, with no time. It leaves out shards and segments
 * that the catalogue lacks. Valid until the catalogue is next used. */
struct msg_cut cut_as_growth(struct catalogue *catalogue, const struct msg_report *report);
