/* The public calls on partitions. */
#include "base/memory.h"
#include "base/packing.h"
#include "client/admin.h"
#include "client/client.h"
#include "runtime/system.h"

#define REPORT_PATIENCE SECOND
#define READY_LAG_MAX (500 * MILLISECOND)
#define POLL_PERIOD (10 * MILLISECOND)

typedef VECTOR(struct partition_report) report_vector;

/* Empty if the node does not answer. */
static report_vector reports_of(cutlog *log, const struct layout *layout, uint32_t node)
{
    report_vector reports = {0};
    struct slice answer = {0};
    struct call call = {{.kind = CALL_REPORT, .name = ""}, node, .timeout = REPORT_PATIENCE};
    if (layout_node(layout, node)->health != HEALTH_DOWN &&
        client_call(log, call, &(byte_vector){0}, &answer) == CUTLOG_OK)
        vector_append(&reports, answer.data, answer.size / sizeof *reports.items);
    slice_release(&answer);
    return reports;
}

struct census {
    cutlog *log;
    struct layout layout;
    VECTOR(struct node_reports {
        uint32_t node;
        report_vector reports;
    }) nodes;
};

static bool census_take(struct census *census, cutlog *log)
{
    *census = (struct census){log};
    if (!client_ask(log, MESSAGE(MSG_TAIL), NULL))
        return false;
    admin_layout(log, &census->layout);
    return true;
}

static void census_free(struct census *census)
{
    vector_each (known, &census->nodes)
        vector_free(&known->reports);
    vector_free(&census->nodes);
    layout_free(&census->layout);
}

static struct partition_report report_on(struct census *census, const struct partition_facts *facts,
                                         uint32_t node)
{
    size_t at = vector_search(&census->nodes, known, known->node < node);
    if (node != NO_NODE && (at == census->nodes.count || census->nodes.items[at].node != node))
        vector_insert(&census->nodes, at,
                      (struct node_reports){node, reports_of(census->log, &census->layout, node)});
    if (node != NO_NODE)
        vector_each (report, &census->nodes.items[at].reports)
            if (report->id == facts->id && report->version == facts->version)
                return *report;
    return (struct partition_report){.lag = NEVER};
}

static int number_of(const struct layout *layout, uint32_t node)
{
    return node == NO_NODE ? -1 : (int)layout_node(layout, node)->number;
}

static cutlog_partition describe(struct census *census, const struct partition_facts *facts)
{
    const struct layout *layout = &census->layout;
    const struct checkpoint_facts *checkpoint = map_checkpoint(&layout->map, facts->checkpoint);
    struct partition_report owner = report_on(census, facts, facts->owner);
    return (cutlog_partition){.table = table_facts[facts->table].name,
                              .high = "",
                              .owner = number_of(layout, facts->owner),
                              .standby = number_of(layout, facts->standby),
                              .target = number_of(layout, facts->target),
                              .owner_is_ready = owner.lag < READY_LAG_MAX,
                              .standby_is_ready =
                                  report_on(census, facts, facts->standby).lag < READY_LAG_MAX,
                              .load = owner.load,
                              .bytes = owner.bytes,
                              .checkpoint = checkpoint ? checkpoint->position : 0};
}

cutlog_status cutlog_partitions(cutlog *log, cutlog_partition **partitions, size_t *count)
{
    struct census census;
    *partitions = NULL;
    *count = 0;
    if (!census_take(&census, log))
        return client_failure();
    const struct partition_map *map = &census.layout.map;
    struct packing packing = packing_start(map->lows.count * sizeof **partitions,
                                           (const char *const *)map->lows.items, map->lows.count);
    cutlog_partition *listed = packing.items;
    for (size_t at = 0; at < map->lows.count; at++) {
        listed[at] = describe(&census, &map->partitions.items[at]);
        listed[at].low = packing_add(&packing, map->lows.items[at]);
        if (at > 0)
            listed[at - 1].high = listed[at].low;
    }
    *partitions = listed;
    *count = map->lows.count;
    census_free(&census);
    return CUTLOG_OK;
}

static bool ask(cutlog *log, struct msg_partition command, enum partition_action action)
{
    command.action = action;
    return client_ask(log, MESSAGE(MSG_PARTITION, .partition = command), NULL);
}

static bool begin(cutlog *log, const char *table, const char *name, struct msg_partition *command)
{
    *command = (struct msg_partition){.name = name ? name : ""};
    while (command->table < TABLE_COUNT &&
           !(table && strcmp(table_facts[command->table].name, table) == 0))
        command->table++;
    if (command->table == TABLE_COUNT)
        return FAIL(client_error(), ERROR_INVALID, "the tables are \"events\" and \"tags\"");
    return (!*command->name || table_takes_name(command->table, "name", name, client_error())) &&
           ask(log, *command, PARTITION_CREATE);
}

/* A move takes as long as the copy does, so only an owner's silence runs out the time. */
static bool await_settled(cutlog *log, const struct msg_partition *command, uint32_t *owner)
{
    for (uint64_t since = system_now();; system_sleep_until(system_now() + POLL_PERIOD)) {
        struct census census;
        if (!census_take(&census, log))
            return false;
        struct partition_facts facts =
            *map_route(&census.layout.map, command->table, command->name);
        bool is_moving = facts.target != NO_NODE;
        bool is_ready = !is_moving && report_on(&census, &facts, facts.owner).lag < READY_LAG_MAX;
        census_free(&census);
        *owner = facts.owner;
        since = is_moving ? system_now() : since;
        if (is_ready)
            return true;
        if (system_now() - since > log->timeout)
            return FAIL(client_error(), ERROR_UNAVAILABLE,
                        "the partition's owner is not ready: `cutlog status` may show why");
    }
}

static bool move(cutlog *log, struct msg_partition command, uint32_t target)
{
    uint32_t owner;
    command.target = target;
    return ask(log, command, PARTITION_MOVE) && await_settled(log, &command, &owner) &&
           (owner == target || FAIL(client_error(), ERROR_UNAVAILABLE,
                                    "the move was called off, as a node failed or another began"));
}

cutlog_status cutlog_split_partition(cutlog *log, const char *table, const char *name)
{
    struct msg_partition command;
    return begin(log, table, name, &command) && ask(log, command, PARTITION_SPLIT) &&
                   await_settled(log, &command, &(uint32_t){0})
               ? CUTLOG_OK
               : client_failure();
}

cutlog_status cutlog_merge_partition(cutlog *log, const char *table, const char *name)
{
    struct msg_partition command;
    struct layout layout = {0};
    if (!begin(log, table, name, &command))
        return client_failure();
    admin_layout(log, &layout);
    const struct partition_facts *upper = map_route(&layout.map, command.table, command.name);
    uint32_t owner = *map_names(&layout.map, upper).low ? upper[-1].owner : NO_NODE;
    layout_free(&layout);
    return (owner == NO_NODE || move(log, command, owner)) && ask(log, command, PARTITION_MERGE) &&
                   await_settled(log, &command, &owner)
               ? CUTLOG_OK
               : client_failure();
}

cutlog_status cutlog_move_partition(cutlog *log, const char *table, const char *name, int node)
{
    struct msg_partition command;
    struct layout layout = {0};
    if (!begin(log, table, name, &command))
        return client_failure();
    admin_layout(log, &layout);
    uint32_t target = layout_find_node(&layout, (uint32_t)node);
    layout_free(&layout);
    bool exists =
        target != NO_NODE || FAIL(client_error(), ERROR_INVALID, "there is no node %d", node);
    return exists && move(log, command, target) ? CUTLOG_OK : client_failure();
}
