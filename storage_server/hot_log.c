/* The journal as the archive sees it: how much waits, when files may go, and whether producers must
 * slow down for the archiver to keep up. */
#include "storage_server/server.h"

/* A producer that has just lost its session still needs its last batches here, to resolve it. */
#define RELEASE_AFTER (2 * SECOND)
/* An archiver that is stuck is not waited for. */
#define STUCK_AFTER (10 * SECOND)
/* Producers are never held below this. */
#define RATE_MIN (128 * MIB)
#define BURST (5 * MILLISECOND)

static void release(struct storage_server *server)
{
    server->hot.released = server->hot.releasing;
    server->released_as_of = 0;
    mend_forget_below(server, server->hot.released);
}

void hot_log_advance(struct storage_server *server)
{
    struct hot_log *hot = &server->hot;
    struct clock *clock = &server->network->clock;
    if (hot->archived != server->archive.facts.end) {
        hot->moved_at = hot->archived ? clock->now : 0;
        hot->archived = server->archive.facts.end;
    }
    if (hot->released < hot->releasing && clock_due(clock, hot->release_at))
        release(server);
    if (hot->released == hot->releasing && MAX(hot->released, 1) < hot->archived) {
        hot->releasing = hot->archived;
        hot->release_at = clock->now + RELEASE_AFTER;
        clock_wake_at(clock, hot->release_at);
    }
}

static uint64_t count_bytes(const struct storage_server *server)
{
    file_span files = journal_files(server->journal);
    double bytes = 0;
    vector_each (file, &files) {
        struct range held = usage_range(&server->usage, file->number);
        uint64_t first = MAX(held.first, server->archive.facts.end);
        if (first < held.end)
            bytes += file->end * (double)(held.end - first) / (double)(held.end - held.first);
    }
    return (uint64_t)bytes;
}

/* Taking the bytes as spread evenly over the time since the newest that is archived. */
static double bytes_due(const struct storage_server *server)
{
    const struct extent_facts *last =
        archive_extent_at(&server->archive, server->archive.facts.end - 1);
    double waited = last && last->id ? (double)(server->network->clock.wall - last->newest) : 0;
    double overdue = waited - (double)server->options.archive_delay;
    return overdue > 0 ? (double)server->hot.bytes * overdue / waited : 0;
}

/* The delay grows with the lag, so the two settle where the archiver just keeps up. */
void hot_log_measure(struct storage_server *server)
{
    struct hot_log *hot = &server->hot;
    uint64_t as_of = server->applied_at + server->version;
    if (hot->as_of != as_of)
        hot->bytes = count_bytes(server);
    hot->as_of = as_of;

    double excess = bytes_due(server) / (double)server->options.lag_bytes - 1;
    bool is_moving = hot->moved_at && server->network->clock.now - hot->moved_at < STUCK_AFTER;
    hot->delay = is_moving && excess > 0
                     ? (uint64_t)(MIN(excess, 1) * (double)time_to_move(MIB, RATE_MIN))
                     : 0;
}

bool hot_log_admits(struct storage_server *server)
{
    return server->hot.delay == 0 || clock_due(&server->network->clock, server->hot.admit_at);
}

void hot_log_charge(struct storage_server *server, size_t bytes)
{
    struct hot_log *hot = &server->hot;
    hot->admit_at =
        MAX(hot->admit_at + BURST, server->network->clock.now) - BURST + hot->delay * bytes / MIB;
}
