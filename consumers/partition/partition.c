/* One partition's life on this server. */
#include "base/memory.h"
#include "consumers/partition/server.h"

#define DISMISS_PERIOD (5 * SECOND)

struct partition *partition_create(struct partition_server *server,
                                   const struct partition_facts *facts)
{
    struct partition *partition = NEW(struct partition);
    partition->server = server;
    partition->table = server->tables[facts->table];
    partition->facts = *facts;
    partition->keys = key_range_of(facts->table, map_names(&server->network->layout->map, facts));
    partition->names = (struct name_range){partition->keys.low + 1, partition->keys.high + 1};
    partition->life = ++server->lives;
    partition->role_since = server->network->clock.now;
    reader_init(&partition->feed.reader, server->network);
    return partition;
}

/* The calls that a dropped partition was deciding must be hung up on before later ones are taken.
 */
static bool can_start(const struct partition_server *server)
{
    vector_each (dropped, &server->dropped)
        if ((*dropped)->tenure.decision.errand.is_out)
            return false;
    return server->kv && !server->is_broken && server->tail_at;
}

/* Calls that have been given up on would otherwise fill the memory of the partitions that work. */
static void dismiss_calls_if_stuck(struct partition *partition)
{
    uint64_t now = partition->server->network->clock.now;
    if (partition_is_serving(partition) ||
        now - MAX(partition->role_since, partition->dismissed_at) < DISMISS_PERIOD)
        return;
    partition->dismissed_at = now;
    calls_hang_up(&partition->reads);
    calls_hang_up(&partition->tenure.commands);
}

void partition_advance(struct partition *partition)
{
    dismiss_calls_if_stuck(partition);
    if (!partition->is_started && can_start(partition->server)) {
        partition->is_started = true;
        feed_start(partition);
    }
    if (!partition->is_started)
        return;
    applier_collect(partition);
    tenure_advance(partition);
    if (partition->tenure.state < TENURE_SERVING)
        feed_advance(partition);
    reads_advance(partition);
    sweep_advance(partition);
    applier_advance(partition);
    survey_partition(partition);
    calls_conclude_checked(partition);
}

void partition_start_over(struct partition *partition)
{
    partition->tenure.state = TENURE_LOST;
    partition->server->layout_version = 0;
    network_advance_again(partition->server->network);
}

void partition_note_coverage(const struct partition *partition)
{
    if (partition->position)
        coverage_set(&partition->server->coverage, &partition->keys, partition->position + 1);
}

void partition_drop(struct partition *partition)
{
    partition_note_coverage(partition);
    feed_stop(partition);
    tenure_end(partition);
    calls_hang_up(&partition->reads);
    calls_hang_up(&partition->unchecked);
    network_advance_again(partition->server->network);
}

static bool is_still_out(struct errand *errand)
{
    errand_collect(errand);
    return errand->is_out;
}

bool partition_is_busy(struct partition *partition)
{
    bool is_busy = is_still_out(&partition->applier.errand);
    is_busy |= is_still_out(&partition->survey.errand);
    is_busy |= is_still_out(&partition->sweep.errand);
    for (size_t i = 0; i < READ_JOBS; i++)
        is_busy |= is_still_out(&partition->read_jobs[i].errand);
    if (is_still_out(&partition->tenure.decision.errand))
        return true;
    calls_hang_up(&partition->tenure.decision.calls);
    return is_busy;
}

void partition_free(struct partition *partition)
{
    for (size_t i = 0; i < READ_JOBS; i++)
        calls_hang_up(&partition->read_jobs[i].calls);
    reader_free(&partition->feed.reader);
    tenure_free(&partition->tenure);
    applier_free(partition);
    survey_free(&partition->survey);
    vector_free(&partition->sweep.chunk);
    free(partition);
}
