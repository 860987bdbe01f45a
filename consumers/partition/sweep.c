/* Removes a derived table's keys whose records have been trimmed. It goes through them all, so it
 * takes its time, and rests for much longer than it worked. */
#include "consumers/partition/server.h"

enum { REST_FOR_WORK = 10 };

static bool run_copy(struct errand *errand, struct kv *kv, struct error *error)
{
    struct partition *partition = CONTAINER_OF(errand, struct partition, sweep.errand);
    struct sweep *sweep = &partition->sweep;
    struct store_view view = view_open(kv, NULL);
    sweep->has_more = view_copy_range(&view, &partition->keys, &sweep->next,
                                      errand->server->options.chunk_bytes / 8, &sweep->chunk);
    return view_close(&view, error);
}

static void judge(struct partition *partition)
{
    struct partition_server *server = partition->server;
    struct sweep *sweep = &partition->sweep;
    uint64_t now = server->network->clock.now;
    struct fields pairs = {slice_of(&sweep->chunk)};
    for (struct slice key, value; take_pair(&pairs, &key, &value);)
        if (partition->table->is_dead(key, value, server->trims))
            put_sized(&partition->applier.next.dead, key);
    sweep->due_at =
        now + (sweep->has_more
                   ? time_to_move(sweep->chunk.count, server->options.checkpoint_rate / 4 + 1)
                   : MAX(server->options.sweep_delay, REST_FOR_WORK * (now - sweep->began_at)));
    vector_free(&sweep->chunk);
}

void sweep_advance(struct partition *partition)
{
    struct partition_server *server = partition->server;
    struct sweep *sweep = &partition->sweep;
    uint64_t now = server->network->clock.now;
    if (errand_collect(&sweep->errand))
        judge(partition);
    if (!partition->table->is_dead || sweep->errand.is_out || server->is_broken ||
        !partition->level_at || partition->applier.next.dead.count > 0)
        return;
    if (!sweep->has_more && sweep->as_of == server->trims->changes)
        return;
    if (!clock_due(&server->network->clock,
                   MAX(sweep->due_at, partition->role_since + server->options.sweep_delay)))
        return;
    if (!sweep->has_more) {
        sweep->as_of = server->trims->changes;
        sweep->began_at = now;
        sweep->next.size = 0;
    }
    errand_start(&sweep->errand, server, LANE_TABLE_READS, run_copy);
}
