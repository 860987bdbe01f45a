/* `cutlog node drain`, `remove`, `promote` and `demote`. Each commits what the operator wants, and
 * then watches the layout while the ordering leader brings that about. */
#include <unistd.h>

#include "cli/cluster.h"
#include "runtime/system.h"

static const struct node_facts *facts_of(const struct cluster *cluster, uint32_t node)
{
    return layout_node(&cluster->layout, node);
}

static bool report(const struct cluster *cluster, uint32_t node, const char *state)
{
    uint32_t number = facts_of(cluster, node)->number;
    if (cluster->flags.json)
        print_json(json_pack("{si ss}", "id", number, "state", state));
    else
        printf("node %u is %s\n", number, state);
    return true;
}

static bool set(struct cluster *cluster, enum change_kind kind, uint32_t node, bool value)
{
    return cluster_change(cluster, (struct msg_change){.kind = kind, .node = node, .value = value});
}

/* Listing the extents is work for the leader, so the more there are, the less often we ask. */
#define PAUSE_FOR_EACH_EXTENT (50 * MICROSECOND)

static bool count_pieces(const struct cluster *cluster, uint32_t node, size_t *pieces)
{
    cutlog_extent *extents;
    size_t count;
    if (!succeeded(cutlog_extents(cluster->log, &extents, &count)))
        return false;
    *pieces = 0;
    for (size_t i = 0; i < count; i++)
        for (int piece = 0; piece < extents[i].piece_count; piece++)
            *pieces += (uint32_t)extents[i].nodes[piece] == facts_of(cluster, node)->number;
    free(extents);
    system_sleep_until(system_now() + count * PAUSE_FOR_EACH_EXTENT);
    return true;
}

struct duties {
    char text[192];
};

static struct duties duties_of(const struct cluster *cluster, uint32_t node, size_t pieces)
{
    const struct layout *layout = &cluster->layout;
    unsigned open = 0, closed = 0, partitions = 0, down = 0;
    for (uint32_t shard = 0; shard < layout->shards.count; shard++)
        if (layout_column(layout, shard, node) >= 0)
            ++*(layout_shard(layout, shard)->state == SHARD_OPEN ? &open : &closed);
    vector_each (facts, &layout->map.partitions)
        partitions += partition_is_on(facts, node);
    vector_each (other, &layout->nodes)
        down += other->facts.standing == NODE_ACTIVE && other->facts.health == HEALTH_DOWN;
    struct duties duties;
    snprintf(
        duties.text, sizeof duties.text,
        "node %u still has %u open and %u closed shards, %u partition%s, %zu extent piece%s%s%s",
        facts_of(cluster, node)->number, open, closed, partitions, partitions == 1 ? "" : "s",
        pieces, pieces == 1 ? "" : "s", facts_of(cluster, node)->votes ? ", and a vote" : "",
        down ? ", while another node is down" : "");
    return duties;
}

/* The layout shows no progress while one large shard is copied, so only --timeout ends the wait. */
static bool await_drained(struct cluster *cluster, uint32_t node)
{
    struct duties shown = {""};
    uint64_t shown_at = 0;
    for (size_t pieces; count_pieces(cluster, node, &pieces);) {
        if (pieces == 0 && !layout_needs_node(&cluster->layout, node))
            return true;
        if (facts_of(cluster, node)->standing == NODE_ACTIVE)
            return refuse("the drain has been cancelled");
        struct duties duties = duties_of(cluster, node, pieces);
        bool has_changed = strcmp(duties.text, shown.text) != 0;
        bool is_slow = !has_changed && cluster_has_waited(cluster, shown_at);
        if (is_slow && cluster->flags.options.timeout_ms)
            return refuse("%s. The cluster goes on draining it", duties.text);
        if (is_slow || (has_changed && isatty(STDERR_FILENO)))
            fprintf(stderr, "cutlog: %s\n", duties.text);
        if (is_slow || has_changed)
            shown_at = system_now();
        shown = duties;
        if (!cluster_poll(cluster))
            break;
    }
    return false;
}

static bool start_draining(struct cluster *cluster, uint32_t node)
{
    return facts_of(cluster, node)->standing == NODE_DRAINING ||
           set(cluster, CHANGE_DRAIN_NODE, node, true);
}

static bool drain_later(struct cluster *cluster, uint32_t node)
{
    return start_draining(cluster, node) && report(cluster, node, "draining");
}

static bool drain(struct cluster *cluster, uint32_t node)
{
    return start_draining(cluster, node) && await_drained(cluster, node) &&
           report(cluster, node, "drained");
}

static bool cancel_drain(struct cluster *cluster, uint32_t node)
{
    return set(cluster, CHANGE_DRAIN_NODE, node, false) && report(cluster, node, "active");
}

static bool remove_node(struct cluster *cluster, uint32_t node)
{
    return start_draining(cluster, node) && await_drained(cluster, node) &&
           set(cluster, CHANGE_REMOVE_NODE, node, true) && report(cluster, node, "removed");
}

static bool await_vote(struct cluster *cluster, uint32_t node, bool votes)
{
    uint32_t number = facts_of(cluster, node)->number;
    for (uint64_t start = system_now(); (facts_of(cluster, node)->votes != 0) != votes;) {
        if (votes && facts_of(cluster, node)->standing != NODE_ACTIVE)
            return refuse("node %u is being drained, so it gets no vote", number);
        if (votes && facts_of(cluster, node)->health == HEALTH_DOWN &&
            !cluster_node_answers(cluster, node))
            return refuse("node %u is down. It has the ordering role now, and gets its vote once "
                          "it is up",
                          number);
        if (cluster_has_waited(cluster, start))
            return refuse("node %u has its new role, but the leader has yet to %s its vote. "
                          "`cutlog status` shows whether others are down",
                          number, votes ? "grant" : "take");
        if (!cluster_poll(cluster))
            return false;
    }
    return true;
}

static bool promote(struct cluster *cluster, uint32_t node)
{
    return set(cluster, CHANGE_SET_ORDERING, node, true) && await_vote(cluster, node, true) &&
           report(cluster, node, "promoted");
}

static bool demote(struct cluster *cluster, uint32_t node)
{
    return set(cluster, CHANGE_SET_ORDERING, node, false) && await_vote(cluster, node, false) &&
           report(cluster, node, "demoted");
}

typedef bool node_action(struct cluster *cluster, uint32_t node);

static int act(int argc, char **argv, struct client_flags flags, node_action *action)
{
    uint32_t number = node_operand(argc, argv), node;
    struct cluster cluster = {.flags = flags};
    bool ok = cluster_open(&cluster) && cluster_find_node(&cluster, number, &node) &&
              action(&cluster, node);
    return cluster_close(&cluster, ok);
}

static int run_drain(int argc, char **argv)
{
    static const struct option options[] = {{"no-wait", no_argument, NULL, 'n'},
                                            {"cancel", no_argument, NULL, 'c'},
                                            CLIENT_OPTIONS,
                                            {0}};
    struct client_flags flags = {0};
    node_action *action = drain;
    for (int option; (option = next_option(argc, argv, options, &flags)) != -1;)
        action = option == 'c' || action == cancel_drain ? cancel_drain : drain_later;
    return act(argc, argv, flags, action);
}

static int run_remove(int argc, char **argv)
{
    return act(argc, argv, parse_client_flags(argc, argv), remove_node);
}

static int run_promote(int argc, char **argv)
{
    return act(argc, argv, parse_client_flags(argc, argv), promote);
}

static int run_demote(int argc, char **argv)
{
    return act(argc, argv, parse_client_flags(argc, argv), demote);
}

#define JSON_HELP "  --json               Print id and state\n"
#define DRAIN_HELP                                                                                 \
    JSON_HELP URL_HELP "  --timeout DURATION   Stop waiting if no shard, partition or piece "      \
                       "has moved for this long\n"

const struct command node_drain_command = {
    "node drain", "Move a node's shards, copies, extents, partitions and vote to others",
    "Usage: cutlog node drain N [OPTION]...\n"
    "\n"
    "Waits until nothing needs the node. The cluster goes on with the drain if this command is\n"
    "interrupted. It is refused if too few nodes would be left: add one first.\n"
    "\n"
    "  --no-wait            Only start it\n"
    "  --cancel             Put the node back in use. What has moved stays where it is\n" DRAIN_HELP
    "\n"
    "Examples:\n"
    "  cutlog node drain 2\n"
    "  cutlog node drain 2 --cancel\n",
    run_drain};

const struct command node_remove_command = {
    "node remove", "Drain a node, and take it out of the cluster",
    "Usage: cutlog node remove N [OPTION]...\n"
    "\n"
    "The node may be up or down. If it is up, it then exits. Its directory is left for you to\n"
    "delete. This is refused if too few nodes would be left: add one first.\n"
    "\n" DRAIN_HELP "\n"
    "Example:\n"
    "  cutlog node remove 2\n",
    run_remove};

const struct command node_promote_command = {
    "node promote", "Give a node the ordering role",
    "Usage: cutlog node promote N [OPTION]...\n"
    "\n"
    "Waits until the node votes. One that is down gets its vote once it is up.\n"
    "\n" JSON_HELP CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog node promote 3\n",
    run_promote};

const struct command node_demote_command = {
    "node demote", "Take the ordering role from a node",
    "Usage: cutlog node demote N [OPTION]...\n"
    "\n"
    "Waits until the node no longer votes. This is refused if too few ordering nodes would be\n"
    "left: promote another first.\n"
    "\n" JSON_HELP CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog node demote 0\n",
    run_demote};
