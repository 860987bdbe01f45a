/* Watches the disk: how much room it has, and whether it still answers. */
#include "storage_server/server.h"

#define LOOK_PERIOD (5 * SECOND)
#define LOOK_PERIOD_WHEN_LOW (250 * MILLISECOND)
#define STUCK_AFTER (5 * SECOND)
enum { LOOKS_IN_A_RESERVE = 8 };

static bool run_look(struct job *job, struct host *host, struct error *error)
{
    struct storage_server *server = CONTAINER_OF(job, struct storage_server, space.job);
    return reserve_tend(host->disk, server->options.reserve_bytes, &server->space.measured,
                        error) &&
           disk_check(host->disk->space(host->disk, &server->space.seen), "measure",
                      "the free space", error);
}

static void look_done(struct job *job)
{
    struct storage_server *server = CONTAINER_OF(job, struct storage_server, space.job);
    struct space_watch *space = &server->space;
    bool is_low = space->measured >= ROOM_LOW;
    if (is_low != (space->room >= ROOM_LOW))
        server->host->note(server->host, is_low ? "the disk is nearly full: taking no new records"
                                                : "the disk has room again");
    space->room = space->measured;
    space->known = space->seen;
    space->look_at = server->network->clock.now + (is_low ? LOOK_PERIOD_WHEN_LOW : LOOK_PERIOD);
    space->busy = false;
}

bool space_look_now(struct storage_server *server, struct error *error)
{
    if (!run_look(&server->space.job, server->host, error))
        return false;
    look_done(&server->space.job);
    return true;
}

void space_advance(struct storage_server *server)
{
    struct space_watch *space = &server->space;
    if (space->room >= ROOM_TIGHT)
        journal_drop_spares(server->journal);
    /* A new file raises the location by more than any reserve. */
    uint64_t written = journal_synced(server->journal) - space->as_of;
    if (space->busy || (written < server->options.reserve_bytes / LOOKS_IN_A_RESERVE &&
                        !clock_due(&server->network->clock, space->look_at)))
        return;
    space->as_of = journal_synced(server->journal);
    space->job = (struct job){run_look, look_done};
    space->busy = true;
    /* Between the journal's writes, so that they cannot outrun it. */
    server->host->submit(server->host, LANE_STORAGE, &space->job);
}

enum health space_health(struct storage_server *server)
{
    uint64_t busy_since = journal_busy_since(server->journal);
    if (busy_since != NEVER && clock_waited(&server->network->clock, busy_since, STUCK_AFTER))
        return HEALTH_DOWN;
    return server->space.room >= ROOM_LOW ? HEALTH_FULL : HEALTH_UP;
}
