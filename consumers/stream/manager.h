/* The Stream Manager. It is off the data path, and keeps its state in the catalogue: it commits the
 * tasks that task_plan.c makes, and the ticks that retention needs. It runs beside each voter, and
 * works while that voter leads. */
#pragma once

#include "reconfig/warden.h"

struct archive_options {
    uint64_t extent_bytes, extent_age;
    uint64_t delay; /* For which a record is left in the hot log. */
    bool is_on_demand;
};

struct manager;

struct manager *manager_create(struct host *host, struct ordering *ordering,
                               const struct warden *warden, const struct archive_options *options);
void manager_destroy(struct manager *manager);

/* Call between ordering_advance and ordering_flush. */
void manager_advance(struct manager *manager);
