/* The event store, as an Object Table. After a store's name, its keys are:
 *
 *   'h'               -> the head, and that event's position in the log
 *   'e' number        -> the position and the event
 *   't' tag number    -> which of those this is, and for a small event the same as under 'e'
 *   't' tag all ones  -> how many events have the tag, and the last one's number
 *   'y' type number   -> nothing
 *   'u' upstream      -> its position
 *   's' name          -> a snapshot
 *
 * Copying events under their tags is what makes an aggregate one run of keys. */
#pragma once

#include "consumers/partition/table.h"

extern const struct object_table event_store;
