#include "runtime/chore.h"

#include <utlist.h>

#include "base/check.h"
#include "base/macros.h"

static void on_done(struct job *job)
{
    struct chore *chore = CONTAINER_OF(job, struct chore, job);
    chore->is_busy = false;
    if (chore->is_dropped) {
        DL_DELETE(chore->host->dropped_chores, chore);
        chore->destroy(chore);
    }
}

void chore_start(struct chore *chore, struct host *host, enum lane lane,
                 bool (*run)(struct job *job, struct host *host, struct error *error))
{
    CHECK(!chore->is_busy);
    chore->job = (struct job){run, on_done};
    chore->host = host;
    chore->is_busy = true;
    host->submit(host, lane, &chore->job);
}

void chore_drop(struct chore *chore)
{
    chore->is_dropped = true;
    if (chore->is_busy)
        DL_APPEND(chore->host->dropped_chores, chore);
    else
        chore->destroy(chore);
}

void chores_abandon(struct host *host)
{
    while (host->dropped_chores)
        on_done(&host->dropped_chores->job);
}
