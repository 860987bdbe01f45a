/* What the `cutlog topic` commands share. */
#pragma once

#include "cli/cluster.h"

/* Exits if it is missing, or could not be a topic's name. */
const char *topic_operand(int argc, char **argv);

/* The name with CUTLOG_SNAPSHOTS before it, unless it has that already. To be freed. */
char *snapshot_name(const char *name);

/* Prints why not. One that is too damaged to be counted does exist. */
bool topic_exists(const struct cluster *cluster, const char *name);

/* Adds the keys of the limits that are not CUTLOG_UNCHANGED, and returns the object. */
json_t *with_retention(json_t *object, cutlog_retention retention);
