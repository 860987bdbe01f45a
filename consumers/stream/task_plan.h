/* The Stream Manager's decisions, as functions from the catalogue and what the leader has seen to
 * the next task. They remember nothing, so a new leader carries on unaided. */
#pragma once

#include "base/random.h"
#include "ordering/catalogue.h"

/* A range's size is only an estimate, so an extent is cut short only at this many times the target.
 */
#define OVERSIZE_MAX 1.25

struct prospect {
    const struct catalogue *catalogue;
    bool (*is_overdue)(const void *context, uint32_t node);
    uint64_t (*room_of)(const void *context, uint32_t node);
    const void *context;
    struct random *random;

    uint64_t extent_bytes;
    double bytes_a_position; /* In the hot log, or 0 if that is not known. */
    uint64_t ripe;           /* Records below this may be archived, if they fill an extent, */
    uint64_t due;            /* and those below this must be. */
};

/* A task that has lost its worker or a holder, or NULL. */
const struct task *plan_abandonment(const struct catalogue *catalogue);

enum verdict { NOTHING_TO_DO, MUST_WAIT, TASK_PLANNED };

/* Extents up to the version `tidy_as_of` are known to need no coding or repair. */
enum verdict plan_task(const struct prospect *prospect, enum task_kind kind, uint64_t tidy_as_of,
                       struct task *task);
