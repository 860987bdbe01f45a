#include "cli/node.h"

#include "consumers/stream/task_plan.h"
#include "consumers/tables/event_store.h"
#include "consumers/tables/tag_table.h"

static const struct object_table *const object_tables[TABLE_COUNT] = {
    [TABLE_EVENTS] = &event_store, [TABLE_TAGS] = &tag_table};

static uint64_t or_else(uint64_t configured, uint64_t otherwise)
{
    return configured ? configured : otherwise;
}

struct node_options node_tuned_options(uint64_t store_id, uint64_t disk_bytes,
                                       const struct tuning *tuning)
{
    size_t file_bytes = MIN(64 * MIB, disk_bytes / 16 / DISK_BLOCK * DISK_BLOCK);
    struct archive_options archive = {
        .extent_bytes = or_else(tuning->extent_size, MIN(1024 * MIB, disk_bytes / 16)),
        .extent_age = or_else(tuning->extent_age, 3600 * SECOND),
        .delay = or_else(tuning->archive_delay, 60 * SECOND),
        .is_on_demand = tuning->archives_on_demand};
    struct extent_options extents = {.chapter_bytes = MIN(4 * MIB, archive.extent_bytes / 4),
                                     .strip_bytes = 128 * KIB,
                                     .cell_bytes = 512 * KIB,
                                     .spare_bytes = 4 * file_bytes,
                                     .repair_rate = or_else(tuning->repair_rate, 64 * MIB),
                                     .scrub_rate = or_else(tuning->scrub_rate, 4 * MIB),
                                     .scrub_period =
                                         or_else(tuning->scrub_period, 24 * 3600 * SECOND),
                                     .settle_time = archive.delay};
    uint64_t split_bytes = or_else(tuning->split_size, 4096 * MIB);
    return (struct node_options){
        .repair_delay = or_else(tuning->repair_delay, 60 * SECOND),
        .paxos = {.store_id = store_id, .compact_bytes = file_bytes / 16},
        .storage = {.store_id = store_id,
                    .file_bytes = file_bytes,
                    .write_bytes = file_bytes / 16,
                    .checkpoint_bytes = 4 * file_bytes,
                    /* The hot log swings by this much when archiving falls behind. */
                    .spare_files = 8 + MIN(6 * archive.extent_bytes / file_bytes, 40),
                    .window_bytes = file_bytes / 2,
                    .cache_bytes = 32 * MIB,
                    .scan_bytes = 2 * MIB,
                    .reserve_bytes = file_bytes,
                    .repair_rate = extents.repair_rate,
                    .scrub_rate = extents.scrub_rate,
                    .scrub_period = extents.scrub_period,
                    .archive_delay = archive.is_on_demand ? NEVER : archive.delay,
                    .lag_bytes = 4 * MAX(archive.extent_bytes, file_bytes),
                    .extents = extents},
        .archive = archive,
        .partitions = {.memory = MIN(or_else(tuning->partition_memory, 512 * MIB), disk_bytes / 4),
                       .chunk_bytes = 512 * KIB,
                       .checkpoint_bytes = split_bytes / 16,
                       .checkpoint_rate = extents.repair_rate,
                       .room_bytes = 8 * file_bytes,
                       .split_bytes = split_bytes,
                       .split_load = or_else(tuning->split_load, 200),
                       .merge_delay = 600 * SECOND,
                       .sweep_delay = 10 * SECOND}};
}

bool node_create(struct disk *disk, const struct layout *layout, uint32_t self, bool is_founder,
                 struct error *error)
{
    return member_save_layout(disk, layout, error) &&
           ordering_create(disk, is_founder ? layout : NULL, error) &&
           (!(layout_node(layout, self)->roles & ROLE_STORAGE) || storage_create(disk, error));
}

static void welcome(const struct node *node, struct connection *connection)
{
    const struct network *network = &node->host->network;
    const struct paxos *paxos = ordering_paxos(node->ordering);
    uint32_t leader = paxos_is_voter(paxos) ? paxos_leader(paxos) : network->leader;
    connection_close_with(connection,
                          MESSAGE(MSG_WELCOME, .welcome = {network->self, leader, node->options.pid,
                                                           node->options.directory}));
}

static void accept_for_leader(struct node *node, struct connection *connection,
                              enum service service)
{
    if (!ordering_leads_or_defers(node->ordering, connection, service))
        return;
    if (service == SERVICE_PULSE)
        warden_accept(node->warden, connection);
    else if (service == SERVICE_ROOT_AGGREGATOR)
        aggregator_accept(node->root, connection);
    else
        ordering_accept(node->ordering, connection, service);
}

static void accept_connection(void *owner, struct connection *connection, enum service service)
{
    struct node *node = owner;
    if (service == SERVICE_INFO)
        welcome(node, connection);
    else if (service == SERVICE_PAXOS)
        ordering_accept(node->ordering, connection, service);
    else if (service == SERVICE_PULSE || service == SERVICE_CATALOGUE ||
             service == SERVICE_ROOT_AGGREGATOR)
        accept_for_leader(node, connection, service);
    else if (node->aggregator && service == SERVICE_AGGREGATOR)
        aggregator_accept(node->aggregator, connection);
    else if (node->storage && service >= SERVICE_REPLICATION && service <= SERVICE_PIECES)
        storage_accept(node->storage, connection, service);
    else if (node->partitions && service == SERVICE_CALLS)
        partitions_accept(node->partitions, connection);
    else
        connection_refuse(connection, ERROR_UNAVAILABLE, "the node does not have that role");
}

static void advance(void *owner)
{
    struct node *node = owner;
    member_advance(node->member);
    if (node->storage) {
        storage_advance(node->storage);
        partitions_advance(node->partitions);
        archiver_advance(node->archiver);
        archiver_advance(node->rewriter);
        size_keeper_advance(node->size_keeper);
    }
    if (node->aggregator)
        aggregator_advance(node->aggregator);
    ordering_advance(node->ordering);
    warden_advance(node->warden);
    manager_advance(node->manager);
    partition_manager_advance(node->partition_manager);
    ordering_flush(node->ordering);
}

static void examine(void *owner, struct msg_pulse *pulse, u32_vector *unreachable)
{
    struct node *node = owner;
    if (node->aggregator)
        aggregator_complain(node->aggregator, unreachable);
    if (!node->storage)
        return;
    storage_examine(node->storage, pulse, unreachable);
    partitions_examine(node->partitions, pulse);
}

/* A whole cluster can move, and the catalogue cannot hear of that until its nodes have met. */
static void override_addresses(struct layout *layout, string_span addresses)
{
    vector_each (known, &layout->nodes) {
        uint32_t number = known->facts.number;
        if (known->facts.is_configured && number < addresses.count && addresses.items[number]) {
            free(known->address);
            known->address = copy_string(addresses.items[number]);
        }
    }
}

static void reconfigure(void *owner)
{
    struct node *node = owner;
    struct network *network = &node->host->network;
    override_addresses(network->layout, node->options.addresses);
    aggregator_reconfigure(node->root);
    if (node->aggregator)
        aggregator_reconfigure(node->aggregator);
    if (node->storage)
        storage_reconfigure(node->storage);
    if (layout_node(network->layout, network->self)->standing >= NODE_LOST)
        node->host->retire(node->host);
}

bool node_open(struct node *node, struct host *host, const struct node_options *options,
               struct error *error)
{
    struct network *network = &host->network;
    uint32_t roles = layout_node(network->layout, network->self)->roles;
    *node = (struct node){.host = host, .options = *options};
    network->accept = accept_connection;
    network->advance = advance;
    network->owner = node;
    network->leader = NO_NODE;

    node->member = member_create(host, examine, node);
    if (roles & ROLE_AGGREGATOR)
        node->aggregator = aggregator_create_inner(network);
    if (roles & ROLE_STORAGE) {
        node->storage = storage_open(host, &options->storage, error);
        if (!node->storage)
            return false;
        struct extent_server *extents = storage_extents(node->storage);
        node->archiver =
            archiver_create(extents, TASK_ARCHIVE,
                            (uint64_t)(OVERSIZE_MAX * (double)options->archive.extent_bytes));
        node->rewriter = archiver_create(extents, TASK_REWRITE, UINT64_MAX);
        node->size_keeper = size_keeper_create(network, extents->archive, extents->trims);
        node->partitions =
            partitions_create(host, &options->partitions, object_tables, extents->trims);
    }
    node->root = aggregator_create_root(network);
    node->ordering = ordering_open(host, &options->paxos, aggregator_as_tree(node->root), error);
    if (!node->ordering)
        return false;
    aggregator_attach(node->root, node->ordering);
    node->warden = warden_create(host, node->ordering, options->repair_delay);
    node->manager = manager_create(host, node->ordering, node->warden, &options->archive);
    node->partition_manager =
        partition_manager_create(host, node->ordering, node->warden, &options->partitions);
    network->reconfigure = reconfigure;
    reconfigure(node);
    return true;
}

void node_close(struct node *node)
{
    network_close(&node->host->network);
    if (node->archiver) {
        partitions_destroy(node->partitions);
        size_keeper_destroy(node->size_keeper);
        archiver_destroy(node->rewriter);
        archiver_destroy(node->archiver);
    }
    if (node->manager) {
        partition_manager_destroy(node->partition_manager);
        manager_destroy(node->manager);
    }
    if (node->warden)
        warden_destroy(node->warden);
    if (node->ordering)
        ordering_destroy(node->ordering);
    if (node->root)
        aggregator_destroy(node->root);
    if (node->storage)
        storage_destroy(node->storage);
    if (node->aggregator)
        aggregator_destroy(node->aggregator);
    member_destroy(node->member);
}
