#include "consumers/partition/server.h"

#include "base/memory.h"

/* How often a copy that only follows learns where the log ends. */
#define FOLLOW_PERIOD (50 * MILLISECOND)
#define IDLE_PERIOD (200 * MILLISECOND)
#define MOVING_PERIOD (10 * MILLISECOND)

static bool run_errand(struct job *job, struct host *host, struct error *error)
{
    (void)host, (void)error;
    struct errand *errand = CHORE_OWNER(job, struct errand);
    errand->has_failed = !errand->run(errand, errand->server->kv, &errand->error);
    return true;
}

void errand_start(struct errand *errand, struct partition_server *server, enum lane lane,
                  bool (*run)(struct errand *errand, struct kv *kv, struct error *error))
{
    errand->server = server;
    errand->run = run;
    errand->is_out = true;
    server->errands++;
    chore_start(&errand->chore, server->host, lane, run_errand);
}

bool errand_collect(struct errand *errand)
{
    struct partition_server *server = errand->server;
    if (!errand->is_out || errand->chore.is_busy)
        return false;
    errand->is_out = false;
    server->errands--;
    if (errand->has_failed && !server->is_broken) {
        server->host->note(server->host, "putting its partitions aside for a moment: %s",
                           errand->error.message);
        server->is_broken = true;
        server->layout_version = 0;
    }
    if (server->is_broken)
        network_advance_again(server->network);
    return !errand->has_failed;
}

struct partition_server *partitions_create(struct host *host,
                                           const struct partition_options *options,
                                           const struct object_table *const *tables,
                                           const struct trims *trims)
{
    struct partition_server *server = NEW(struct partition_server);
    *server = (struct partition_server){host, &host->network, *options, tables, trims};
    control_init(&server->control, server->network, NO_NODE);
    return server;
}

void partitions_destroy(struct partition_server *server)
{
    vector_each (partition, &server->partitions) {
        partition_drop(*partition);
        vector_push(&server->dropped, *partition);
    }
    vector_each (partition, &server->dropped)
        partition_free(*partition);
    vector_free(&server->partitions);
    vector_free(&server->dropped);
    checkpointer_free(&server->checkpointer);
    steward_free(server);
    control_free(&server->control);
    vector_free(&server->reports);
    vector_free(&server->split_points);
    free(server);
}

struct partition *server_partition(const struct partition_server *server, uint64_t id)
{
    size_t at = vector_search(&server->partitions, partition, (*partition)->facts.id < id);
    bool found = at < server->partitions.count && server->partitions.items[at]->facts.id == id;
    return found ? server->partitions.items[at] : NULL;
}

/* A standby that becomes the owner carries on. An owner must start afresh. */
static bool still_stands(struct partition *partition)
{
    const struct partition_server *server = partition->server;
    const struct partition_facts *now =
        map_partition(&server->network->layout->map, partition->facts.id);
    if (!now || !partition_is_on(now, server->network->self) ||
        partition->tenure.state == TENURE_LOST || (server->is_broken && partition->is_started) ||
        (partition_is_ours(partition) && now->version != partition->facts.version))
        return false;
    if (now->checkpoint != partition->facts.checkpoint)
        partition->bytes_applied = 0;
    if (now->owner != partition->facts.owner || now->target != partition->facts.target)
        partition->role_since = server->network->clock.now;
    partition->facts = *now;
    return true;
}

void server_follow_map(struct partition_server *server)
{
    const struct layout *layout = server->network->layout;
    if (server->layout_version == layout->version)
        return;
    server->layout_version = layout->version;
    size_t kept = 0;
    vector_each (partition, &server->partitions) {
        if (still_stands(*partition)) {
            server->partitions.items[kept++] = *partition;
        } else {
            partition_drop(*partition);
            vector_push(&server->dropped, *partition);
        }
    }
    server->partitions.count = kept;
    vector_each (facts, &layout->map.partitions) {
        if (!partition_is_on(facts, server->network->self) || server_partition(server, facts->id))
            continue;
        size_t at = vector_search(&server->partitions, other, (*other)->facts.id < facts->id);
        vector_insert(&server->partitions, at, partition_create(server, facts));
    }
    server->steward.looks_for_strays = true;
    server->check_at = 0;
}

static void finish_round(struct partition_server *server)
{
    uint64_t period = server->check.answer.tail == server->tail.tail ? IDLE_PERIOD : FOLLOW_PERIOD;
    vector_each (partition, &server->partitions)
        if ((*partition)->facts.target == server->network->self)
            period = MOVING_PERIOD;
    server->rounds_done = server->rounds_begun;
    server->tail = server->check.answer;
    server->tail_at = server->asked_at;
    server->check_at = (server->asked_at / period + 1) * period;
}

static void begin_round_if_due(struct partition_server *server)
{
    struct clock *clock = &server->network->clock;
    if (server->rounds_begun > server->rounds_done ||
        (server->partitions.count == 0 && server->tail_at) ||
        (server->rounds_wanted <= server->rounds_begun && !clock_due(clock, server->check_at)))
        return;
    server->rounds_begun++;
    server->asked_at = clock->now;
    server->check = (struct question){{MSG_TAIL}, NEVER};
    control_ask(&server->control, &server->check);
}

static void free_dropped(struct partition_server *server)
{
    size_t kept = 0;
    vector_each (partition, &server->dropped) {
        if (partition_is_busy(*partition))
            server->dropped.items[kept++] = *partition;
        else
            partition_free(*partition);
    }
    server->dropped.count = kept;
}

void partitions_advance(struct partition_server *server)
{
    if (server->network->layout->map.partitions.count == 0)
        return;
    /* Before the round counts, which is what makes it a check of every claim. */
    server_follow_map(server);
    if (server->rounds_begun > server->rounds_done && server->check.done)
        finish_round(server);
    free_dropped(server);
    steward_advance(server);
    vector_each (partition, &server->partitions)
        partition_advance(*partition);
    checkpointer_advance(server);
    begin_round_if_due(server);
    control_advance(&server->control);
}

void partitions_examine(struct partition_server *server, struct msg_pulse *pulse)
{
    server->has_room = pulse->room >= server->options.room_bytes;
    survey_report(server);
    pulse->partitions.items = server->reports.items;
    pulse->partitions.count = server->reports.count;
    pulse->split_points = (string_span)SPAN_OF(&server->split_points);
}
