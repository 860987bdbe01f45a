/* The store as a whole: opening it, saving the coverage, clearing ranges, flushing, and starting
 * over after a failure. Commits survive in their order, so the coverage never claims too much. */
#include "consumers/partition/server.h"

#define SAVE_PERIOD SECOND
#define FLUSH_PERIOD (60 * SECOND)
#define REOPEN_AFTER (5 * SECOND)

static struct steward *steward_of(struct errand *errand)
{
    return &errand->server->steward;
}

static bool run_open(struct errand *errand, struct kv *kv, struct error *error)
{
    struct steward *steward = steward_of(errand);
    struct host *host = errand->server->host;

    kv = steward->opened = host->open_tables(host, server_memory(errand->server, FOR_STORE), error);
    if (!kv)
        return false;
    struct store_view view = view_open(kv, NULL);
    struct slice saved;
    steward->coverage.count = 0;
    if (view_get(&view, COVERAGE_KEY, &saved))
        append_bytes(&steward->coverage, saved.data, saved.size);
    return view_close(&view, error);
}

static bool run_close(struct errand *errand, struct kv *kv, struct error *error)
{
    (void)error;
    kv = steward_of(errand)->opened;
    steward_of(errand)->opened = NULL;
    if (kv)
        kv->close(kv);
    return true;
}

static bool run_save(struct errand *errand, struct kv *kv, struct error *error)
{
    const struct steward *steward = steward_of(errand);
    if (steward->tells_room)
        kv->set_frugal(kv, !steward->had_room);
    vector_each (range, &steward->clearing)
        kv->remove_range(kv, bound_slice(range->low), bound_slice(range->high));
    kv->put(kv, COVERAGE_KEY, slice_of(&steward->coverage));
    return kv->commit(kv, error);
}

static bool run_flush(struct errand *errand, struct kv *kv, struct error *error)
{
    if (!kv->flush(kv, error))
        return false;
    vector_each (range, &steward_of(errand)->reclaiming)
        kv->reclaim(kv, bound_slice(range->low), bound_slice(range->high));
    return true;
}

void steward_clear(struct partition_server *server, const struct key_range *range, uint64_t covers)
{
    if (coverage_highest(&server->coverage, range) != COVERS_NOTHING)
        vector_push(&server->steward.to_clear, *range);
    coverage_set(&server->coverage, range, covers);
    server->steward.must_save = true;
    network_advance_again(server->network);
}

/* Only by a map that the leader has vouched for: the one that a node starts with may be old. */
static void clear_strays(struct partition_server *server)
{
    const struct partition_map *map = &server->network->layout->map;
    server->steward.looks_for_strays = false;
    vector_each (facts, &map->partitions) {
        struct key_range range = key_range_of(facts->table, map_names(map, facts));
        if (!partition_is_on(facts, server->network->self) &&
            coverage_highest(&server->coverage, &range) != COVERS_NOTHING)
            steward_clear(server, &range, COVERS_NOTHING);
    }
}

static void move_ranges(key_ranges *from, key_ranges *to)
{
    vector_each (range, from)
        vector_push(to, *range);
    from->count = 0;
}

static void save_if_due(struct partition_server *server)
{
    struct steward *steward = &server->steward;
    steward->tells_room = steward->had_room != server->has_room;
    if (!steward->must_save && !steward->tells_room &&
        !(steward->has_moved && clock_due(&server->network->clock, steward->due_at)))
        return;
    vector_each (partition, &server->partitions)
        partition_note_coverage(*partition);
    steward->had_room = server->has_room;
    steward->coverage.count = 0;
    coverage_encode(&server->coverage, &steward->coverage);
    move_ranges(&steward->to_clear, &steward->clearing);
    steward->must_save = steward->has_moved = false;
    steward->has_unflushed = true;
    steward->due_at = server->network->clock.now + SAVE_PERIOD;
    errand_start(&steward->errand, server, LANE_TABLE_WRITES, run_save);
}

/* It bounds what a restart reads again, when changes are too few to fill the store's memory. */
static void flush_if_due(struct partition_server *server)
{
    struct steward *steward = &server->steward;
    struct clock *clock = &server->network->clock;

    bool is_due = steward->cleared.count > 0 ||
                  (steward->has_unflushed && clock_due(clock, steward->flushed_at + FLUSH_PERIOD));
    if (steward->flusher.is_out || !is_due)
        return;
    steward->reclaiming.count = 0;
    move_ranges(&steward->cleared, &steward->reclaiming);
    steward->has_unflushed = false;
    steward->flushed_at = clock->now;
    errand_start(&steward->flusher, server, LANE_TABLE_READS, run_flush);
}

static void start_over(struct partition_server *server)
{
    struct steward *steward = &server->steward;
    if (server->errands > 0 || server->layout_version == 0)
        return;
    server->kv = NULL;
    server->is_broken = false;
    coverage_free(&server->coverage);
    steward->to_clear.count = 0;
    steward->due_at = server->network->clock.now + REOPEN_AFTER;
    errand_start(&steward->errand, server, LANE_TABLE_WRITES, run_close);
}

void steward_advance(struct partition_server *server)
{
    struct steward *steward = &server->steward;
    struct clock *clock = &server->network->clock;
    errand_collect(&steward->flusher);
    if (errand_collect(&steward->errand) && steward->errand.run == run_open) {
        server->kv = steward->opened;
        coverage_decode(&server->coverage, slice_of(&steward->coverage));
        steward->looks_for_strays = true;
        steward->had_room = false;
        steward->flushed_at = clock->now;
    }
    if (server->is_broken) {
        start_over(server);
    } else if (server->kv) {
        if (steward->looks_for_strays && server->tail_at)
            clear_strays(server);
        if (!steward->errand.is_out) {
            move_ranges(&steward->clearing, &steward->cleared);
            save_if_due(server);
        }
        flush_if_due(server);
    } else if (!steward->errand.is_out && clock_due(clock, steward->due_at)) {
        errand_start(&steward->errand, server, LANE_TABLE_WRITES, run_open);
    }
}

void steward_free(struct partition_server *server)
{
    struct steward *steward = &server->steward;
    if (steward->opened)
        steward->opened->close(steward->opened);
    coverage_free(&server->coverage);
    vector_free(&steward->to_clear);
    vector_free(&steward->clearing);
    vector_free(&steward->cleared);
    vector_free(&steward->reclaiming);
    vector_free(&steward->coverage);
}
