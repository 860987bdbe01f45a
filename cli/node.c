#include "cli/node.h"

struct node_options node_default_options(uint64_t store_id)
{
    return (struct node_options){.paxos = {.store_id = store_id, .compact_bytes = 4 * MIB},
                                 .storage = {.store_id = store_id,
                                             .file_bytes = 64 * MIB,
                                             .write_bytes = 4 * MIB,
                                             .checkpoint_bytes = 256 * MIB,
                                             .window_bytes = 32 * MIB,
                                             .cache_bytes = 32 * MIB,
                                             .scan_bytes = 2 * MIB}};
}

bool node_create(struct disk *disk, uint32_t roles, struct error *error)
{
    return (!(roles & ROLE_ORDERING) || paxos_create(disk, error)) &&
           (!(roles & ROLE_STORAGE) || storage_create(disk, error));
}

static void welcome(const struct node *node, struct connection *connection)
{
    const struct network *network = &node->host->network;
    const struct layout *layout = network->layout;
    string_vector addresses = {0}, directories = {0};
    u32_vector roles = {0}, servers = {0};
    vector_each (member, &layout->nodes) {
        vector_push(&addresses, member->address);
        vector_push(&directories, member->directory);
        vector_push(&roles, member->roles);
    }
    vector_each (shard, &layout->shards)
        vector_append(&servers, shard->servers, layout->copies);

    uint32_t leader = node->ordering ? ordering_leader(node->ordering) : NO_NODE;
    connection_close_with(
        connection, MESSAGE(MSG_WELCOME, .welcome = {layout->cluster, network->self, leader,
                                                     node->pid, layout->failures, layout->copies,
                                                     SPAN_OF(&addresses), SPAN_OF(&directories),
                                                     SPAN_OF(&roles), SPAN_OF(&servers)}));
    vector_free(&addresses);
    vector_free(&directories);
    vector_free(&roles);
    vector_free(&servers);
}

static void accept_connection(void *owner, struct connection *connection, enum service service)
{
    struct node *node = owner;
    if (service == SERVICE_INFO)
        welcome(node, connection);
    else if (node->ordering && (service == SERVICE_PAXOS || service == SERVICE_CATALOGUE))
        ordering_accept(node->ordering, connection, service);
    else if (node->root && service == SERVICE_ROOT_AGGREGATOR)
        aggregator_accept(node->root, connection);
    else if (node->aggregator && service == SERVICE_AGGREGATOR)
        aggregator_accept(node->aggregator, connection);
    else if (node->storage && (service == SERVICE_REPLICATION || service == SERVICE_SESSION ||
                               service == SERVICE_READ))
        storage_accept(node->storage, connection, service);
    else
        connection_refuse(connection, ERROR_UNAVAILABLE, "the node does not have that role");
}

static void advance(void *owner)
{
    struct node *node = owner;
    if (node->storage)
        storage_advance(node->storage);
    if (node->aggregator)
        aggregator_advance(node->aggregator);
    if (node->ordering)
        ordering_advance(node->ordering);
}

bool node_open(struct node *node, struct host *host, const struct node_options *options,
               struct error *error)
{
    struct network *network = &host->network;
    uint32_t roles = network->layout->nodes.items[network->self].roles;
    *node = (struct node){.host = host, .pid = options->pid};
    network->accept = accept_connection;
    network->advance = advance;
    network->owner = node;

    if (roles & ROLE_AGGREGATOR)
        node->aggregator = aggregator_create_inner(network);
    if (roles & ROLE_STORAGE) {
        node->storage = storage_open(host, &options->storage, error);
        if (!node->storage)
            return false;
    }
    if (roles & ROLE_ORDERING) {
        node->root = aggregator_create_root(network);
        node->ordering =
            ordering_open(host, &options->paxos, aggregator_as_tree(node->root), error);
        if (!node->ordering)
            return false;
        aggregator_attach(node->root, node->ordering);
    }
    return true;
}

void node_close(struct node *node)
{
    network_close(&node->host->network);
    if (node->ordering)
        ordering_destroy(node->ordering);
    if (node->root)
        aggregator_destroy(node->root);
    if (node->storage)
        storage_destroy(node->storage);
    if (node->aggregator)
        aggregator_destroy(node->aggregator);
}
