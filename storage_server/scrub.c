/* Reads every batch now and then, slowly, so that rot is found while a good copy still exists.
 * A scan notes the damage that it meets, and mend.c does the rest. */
#include "storage_server/scan.h"

/* Replay has just checked the newest files, and a node that starts has other things to do. */
#define FIRST_PASS_AFTER (60 * SECOND)

void scrub_init(struct storage_server *server)
{
    server->scrubber.act_at =
        server->network->clock.now + MIN(FIRST_PASS_AFTER, server->options.scrub_period);
}

static void take_result(struct storage_server *server)
{
    struct scrubber *scrubber = &server->scrubber;
    const struct scan *scan = scrubber->scan;
    uint64_t bytes = DISK_BLOCK;
    vector_each (found, &scan->found)
        bytes += found->entry.size;
    scrubber->position = scan->error.code ? run_end(&scan->damaged.run) : scan->next;
    scrubber->act_at = server->network->clock.now + time_to_move(bytes, server->options.scrub_rate);
    scan_free(&scrubber->scan);
}

/* Copies that we have been relieved of are checked too: they may be asked back. */
static void start_next_scan(struct storage_server *server)
{
    struct scrubber *scrubber = &server->scrubber;
    vector_each (item, &server->replicas) {
        struct replica *replica = *item;
        if (replica->shard < scrubber->shard)
            continue;
        if (replica->shard > scrubber->shard)
            scrubber->position = 0;
        scrubber->shard = replica->shard;
        struct scan_query query = {.from = MAX(scrubber->position, hot_floor(server)),
                                   .end = replica->recent_from};
        if (query.from < query.end) {
            scrubber->scan = scan_start(replica, &query);
            return;
        }
    }
    *scrubber =
        (struct scrubber){.act_at = server->network->clock.now + server->options.scrub_period,
                          .passes = scrubber->passes + 1};
}

void scrub_advance(struct storage_server *server)
{
    struct scrubber *scrubber = &server->scrubber;
    struct clock *clock = &server->network->clock;
    if (!scrubber->scan && server->has_catalogue && clock_due(clock, scrubber->act_at))
        start_next_scan(server);
    if (scrubber->scan && scrubber->scan->ready)
        take_result(server);
    if (scrubber->act_at > clock->now)
        clock_wake_at(clock, scrubber->act_at);
}
