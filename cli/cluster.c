#include "cli/cluster.h"

#include "runtime/system.h"

#define POLL_PERIOD (50 * MILLISECOND)
#define DEFAULT_TIMEOUT (30 * SECOND)

bool cluster_open(struct cluster *cluster)
{
    cluster->log = open_client(&cluster->flags);
    return cluster->log && cluster_refresh(cluster);
}

int cluster_close(struct cluster *cluster, bool ok)
{
    cutlog_close(cluster->log);
    layout_free(&cluster->layout);
    return finish_output(ok ? EXIT_DONE : EXIT_FAILED);
}

bool cluster_refresh(struct cluster *cluster)
{
    bool ok = succeeded(cutlog_tail(cluster->log, &cluster->tail));
    admin_layout(cluster->log, &cluster->layout);
    return ok;
}

bool cluster_poll(struct cluster *cluster)
{
    system_sleep_until(system_now() + POLL_PERIOD);
    return cluster_refresh(cluster);
}

bool cluster_change(struct cluster *cluster, struct msg_change change)
{
    cutlog_status status = admin_change(cluster->log, change);
    if (status == CUTLOG_UNKNOWN)
        return refuse("%s. `cutlog status` will show whether the change was made", cutlog_error());
    if (!succeeded(status))
        return false;
    admin_layout(cluster->log, &cluster->layout);
    return true;
}

bool cluster_find_node(const struct cluster *cluster, uint32_t number, uint32_t *node)
{
    *node = layout_find_node(&cluster->layout, number);
    return *node != NO_NODE || refuse("there is no node %u", number);
}

bool cluster_node_answers(const struct cluster *cluster, uint32_t node)
{
    cutlog_node *nodes;
    size_t count;
    if (cutlog_nodes(cluster->log, &nodes, &count) != CUTLOG_OK)
        return false;
    bool answers = false;
    for (size_t i = 0; i < count; i++)
        answers |=
            nodes[i].up && (uint32_t)nodes[i].id == layout_node(&cluster->layout, node)->number;
    free(nodes);
    return answers;
}

bool cluster_has_waited(const struct cluster *cluster, uint64_t start)
{
    uint64_t given = cluster->flags.options.timeout_ms * MILLISECOND;
    return system_now() - start >= (given ? given : DEFAULT_TIMEOUT);
}

uint32_t node_operand(int argc, char **argv)
{
    uint64_t number = number_operand(argc, argv, "a node's number", 0, NODES_MAX - 1);
    expect_no_more_operands(argc, argv);
    return (uint32_t)number;
}
