#include <inttypes.h>

#include "cli/config.h"
#include "cli/listing.h"
#include "cli/shard.h"

/* Long enough for an election, and short enough to be of use when there can be none. */
enum { DEFAULT_TIMEOUT_MS = 3000 };

struct report {
    struct cluster cluster;
    /* Without one there are no tail, bookmarks or archive, and the layout may be old. */
    bool has_leader;
    cutlog_archive_state archive;
    cutlog_node *nodes;
    size_t node_count;
    cutlog_bookmark *bookmarks;
    size_t bookmark_count;
    uint32_t lacking, repairing; /* Closed shards. */
};

static void count_repairs(struct report *report)
{
    struct layout *layout = &report->cluster.layout;
    /* With no leader, nobody marks them. */
    for (size_t i = 0; i < report->node_count; i++) {
        uint32_t id = layout_find_node(layout, (uint32_t)report->nodes[i].id);
        if (id != NO_NODE && !report->nodes[i].up)
            layout->nodes.items[id].facts.health = HEALTH_DOWN;
    }
    for (uint32_t shard = 0; shard < layout->shards.count; shard++) {
        if (layout_shard(layout, shard)->state == SHARD_CLOSED) {
            report->lacking += shard_copies(layout, shard) < layout->copies;
            report->repairing += layout_shard(layout, shard)->joiner != NO_NODE;
        }
    }
}

static const char *domain_of(const cutlog_node *node, const char *otherwise)
{
    return node->domain && *node->domain ? node->domain : otherwise;
}

static json_t *node_as_json(const cutlog_node *node)
{
    json_t *roles =
        json_pack("[s* s* s*]", node->stores ? "storage" : NULL, node->orders ? "ordering" : NULL,
                  node->aggregates ? "aggregator" : NULL);
    return json_pack("{si ss sn so? so? sb sb so ss? sb sb sb}", "id", node->id, "address",
                     node->address, "http", "pid", node->up ? json_integer(node->pid) : NULL,
                     "data", json_string(node->directory), "up", node->up, "leader", node->leader,
                     "roles", roles, "domain", domain_of(node, NULL), "votes", node->votes, "full",
                     node->full, "draining", node->draining);
}

static json_t *bookmarks_as_json(const struct report *report, bool consumers)
{
    if (!report->has_leader)
        return json_null();
    json_t *list = json_array();
    for (size_t i = 0; i < report->bookmark_count; i++)
        if (report->bookmarks[i].is_consumer == consumers)
            json_array_append_new(list,
                                  bookmark_as_json(&report->bookmarks[i], report->cluster.tail));
    return list;
}

static void print_as_json(const struct report *report)
{
    const struct layout *layout = &report->cluster.layout;
    json_t *tail = report->has_leader ? json_integer((json_int_t)report->cluster.tail) : NULL;
    json_t *archive = report->has_leader ? archive_as_json(&report->archive) : NULL;
    json_t *nodes = json_array();
    for (size_t i = 0; i < report->node_count; i++)
        json_array_append_new(nodes, node_as_json(&report->nodes[i]));
    print_json(json_pack("{so? ss si sI si si si so so so so so? sI}", "tail", tail, "policy",
                         policy_name(layout->policy), "failures", layout->failures,
                         "layout_version", (json_int_t)layout->version, "shards",
                         count_open_shards(layout), "shards_lacking_copies", report->lacking,
                         "shards_being_repaired", report->repairing, "nodes", nodes, "shard_list",
                         shards_as_json(layout), "consumers", bookmarks_as_json(report, true),
                         "holds", bookmarks_as_json(report, false), "archive", archive,
                         "partitions", (json_int_t)layout->map.partitions.count));
}

#define NODE_COLUMNS " %-21s %-16s %-8s %-6s %-27s %-8s %s\n"

static void print_node_row(const cutlog_node *node)
{
    char state[32], roles[32], pid[16] = "-";
    const char *life = node->up ? "up" : "down";
    snprintf(state, sizeof state, "%s%s%s", node->leader ? "leader" : life,
             node->full ? ",full" : "", node->draining ? ",draining" : "");
    snprintf(roles, sizeof roles, "%s%s%s", node->stores ? "storage " : "",
             node->orders ? "ordering " : "", node->aggregates ? "aggregator" : "");
    if (node->up)
        snprintf(pid, sizeof pid, "%d", node->pid);
    printf("%-5d" NODE_COLUMNS, node->id, node->address, state, pid, node->votes ? "yes" : "no",
           roles, domain_of(node, "-"), node->directory);
}

static void print_as_tables(const struct report *report)
{
    const struct layout *layout = &report->cluster.layout;
    if (report->has_leader)
        printf("tail    %" PRIu64 "\n", report->cluster.tail);
    printf("policy  %s, with failures = %u\nlayout  version %" PRIu64 "\nshards  %u open",
           policy_name(layout->policy), layout->failures, layout->version,
           count_open_shards(layout));
    if (report->lacking || report->repairing)
        printf("; of the closed, %u short of copies and %u being copied", report->lacking,
               report->repairing);
    putchar('\n');
    if (report->has_leader)
        print_archive_line(&report->archive);
    print_partitions_line(layout);

    printf("\n%-5s" NODE_COLUMNS, "NODE", "ADDRESS", "STATE", "PID", "VOTES", "ROLES", "DOMAIN",
           "DATA");
    for (size_t i = 0; i < report->node_count; i++)
        print_node_row(&report->nodes[i]);
    putchar('\n');
    print_shard_table(layout);
    if (report->bookmark_count > 0) {
        putchar('\n');
        print_bookmark_table(report->bookmarks, report->bookmark_count, report->cluster.tail);
    }
}

static int run(int argc, char **argv)
{
    struct report report = {.cluster.flags = parse_client_flags(argc, argv)};
    struct cluster *cluster = &report.cluster;
    expect_no_more_operands(argc, argv);
    if (!cluster->flags.options.timeout_ms)
        cluster->flags.options.timeout_ms = DEFAULT_TIMEOUT_MS;

    report.has_leader =
        cluster_open(cluster) && succeeded(cutlog_check_archive(cluster->log, &report.archive)) &&
        succeeded(cutlog_bookmarks(cluster->log, &report.bookmarks, &report.bookmark_count));
    bool has_nodes =
        cluster->log && succeeded(cutlog_nodes(cluster->log, &report.nodes, &report.node_count));
    if (has_nodes) {
        count_repairs(&report);
        (cluster->flags.json ? print_as_json : print_as_tables)(&report);
    }
    free(report.nodes);
    free(report.bookmarks);
    return cluster_close(cluster, report.has_leader && has_nodes);
}

const struct command status_command = {
    "status", "Show the tail, the archive, the nodes, the shards and the consumers",
    "Usage: cutlog status [OPTION]...\n"
    "\n"
    "Fails if there is no ordering leader, but still shows the nodes and shards.\n"
    "\n"
    "  --json               Print one JSON object\n" URL_HELP
    "  --timeout DURATION   How long to wait for a leader (default: 3s)\n"
    "\n"
    "Example:\n"
    "  cutlog status --json | jq .tail\n",
    run};
