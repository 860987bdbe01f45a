#include "aggregator/aggregator.h"

#include <utlist.h>

#include "aggregator/tally.h"
#include "ordering/excerpt.h"

/* Beyond this, reports merge and wait, and runs are dropped for the server to fetch later. */
#define BACKLOG_MAX (4 * MIB)

struct child {
    struct aggregator *aggregator;
    struct connection *connection;
    struct excerpt share; /* Its part of what is being distributed. */
    struct child *prev, *next;
};

/* Who last reported in each of a shard's columns. */
struct route {
    struct child *children[COPIES_MAX];
};

struct aggregator {
    struct ordering *ordering; /* A root's parent. */
    struct link parent;        /* Any other's. */
    struct tally tally;
    struct route *routes; /* By shard. */
    struct child *children;
};

void aggregator_link_init(struct link *link, struct network *network, uint32_t parent,
                          const struct handler *handler, void *owner)
{
    const u32_vector *voters = &network->layout->voters;
    if (parent == NO_NODE)
        link_init(link, network, SERVICE_ROOT_AGGREGATOR, handler, owner, voters->items,
                  voters->count);
    else
        link_init(link, network, SERVICE_AGGREGATOR, handler, owner, &parent, 1);
}

static void on_report(void *owner, struct connection *connection, const struct message *message,
                      struct slice body)
{
    (void)body;
    struct child *child = owner;
    struct aggregator *aggregator = child->aggregator;
    if (message->type != MSG_REPORT || !tally_add(&aggregator->tally, &message->report)) {
        connection_refuse_unexpected(connection);
        return;
    }
    vector_each (shard, &message->report.shards) {
        struct child **route = &aggregator->routes[shard->shard].children[shard->column];
        if (*route == child)
            continue;
        /* The reporter has dialled again, and what is left in its old connection is stale. */
        if (*route)
            connection_close((*route)->connection);
        *route = child;
        if (aggregator->ordering)
            ordering_announce(aggregator->ordering);
    }
}

static void on_child_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct child *child = owner;
    struct aggregator *aggregator = child->aggregator;
    for (size_t shard = 0; shard < aggregator->tally.shards.count; shard++)
        for (size_t column = 0; column < COPIES_MAX; column++)
            if (aggregator->routes[shard].children[column] == child)
                aggregator->routes[shard].children[column] = NULL;
    DL_DELETE(aggregator->children, child);
    excerpt_free(&child->share);
    free(child);
}

void aggregator_accept(struct aggregator *aggregator, struct connection *connection)
{
    static const struct handler handler = {.message = on_report, .closed = on_child_closed};
    if (connection->peer == NO_NODE) {
        connection_refuse_unexpected(connection);
        return;
    }
    if (aggregator->ordering && !ordering_leads_or_redirects(aggregator->ordering, connection))
        return;
    struct child *child = NEW(struct child);
    child->aggregator = aggregator;
    child->connection = connection;
    DL_APPEND(aggregator->children, child);
    connection_adopt(connection, &handler, child);
}

static void share_out(struct aggregator *aggregator, const struct msg_ordered *ordered)
{
    vector_each (head, &ordered->heads) {
        struct child **children = aggregator->routes[head->shard].children;
        for (size_t column = 0; column < COPIES_MAX; column++)
            if (children[column])
                vector_push(&children[column]->share.heads, *head);
    }
    vector_each (run, &ordered->runs) {
        struct child **children = aggregator->routes[run->shard].children;
        for (size_t column = 0; column < COPIES_MAX; column++)
            if (children[column])
                vector_push(&children[column]->share.runs, *run);
    }
}

static void distribute(void *owner, const struct msg_ordered *ordered)
{
    struct aggregator *aggregator = owner;
    share_out(aggregator, ordered);
    struct child *child;
    DL_FOREACH (aggregator->children, child) {
        struct excerpt *share = &child->share;
        if (share->heads.count > 0 && child->connection->outbox.bytes < BACKLOG_MAX)
            connection_send(child->connection,
                            MESSAGE(MSG_ORDERED, .ordered = {.version = ordered->version,
                                                             .tail = ordered->tail,
                                                             .heads = SPAN_OF(&share->heads),
                                                             .runs = SPAN_OF(&share->runs)}));
        share->heads.count = share->runs.count = 0;
    }
}

static void on_ordered(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct aggregator *aggregator = owner;
    if (message->type == MSG_ORDERED &&
        ordered_is_well_formed(&message->ordered, aggregator->tally.shards.count))
        distribute(aggregator, &message->ordered);
    else
        connection_close(connection);
}

struct aggregator *aggregator_create_root(struct network *network)
{
    size_t shard_count = network->layout->shards.count;
    struct aggregator *aggregator = NEW(struct aggregator);
    tally_init(&aggregator->tally, shard_count);
    aggregator->routes = allocate_zeroed(shard_count, sizeof *aggregator->routes);
    return aggregator;
}

struct aggregator *aggregator_create_inner(struct network *network)
{
    static const struct handler handler = {.message = on_ordered};
    struct aggregator *aggregator = aggregator_create_root(network);
    aggregator_link_init(&aggregator->parent, network,
                         network->layout->nodes.items[network->self].parent, &handler, aggregator);
    return aggregator;
}

void aggregator_destroy(struct aggregator *aggregator)
{
    tally_free(&aggregator->tally);
    free(aggregator->routes);
    free(aggregator);
}

void aggregator_advance(struct aggregator *aggregator)
{
    struct msg_report report;
    if (link_advance(&aggregator->parent))
        tally_repeat(&aggregator->tally);
    if (link_has_room(&aggregator->parent, BACKLOG_MAX) &&
        tally_collect(&aggregator->tally, &report))
        link_send(&aggregator->parent, MESSAGE(MSG_REPORT, .report = report));
}

static bool collect(void *owner, struct msg_report *report)
{
    return tally_collect(&((struct aggregator *)owner)->tally, report);
}

static void disband(void *owner)
{
    struct aggregator *aggregator = owner;
    struct child *child;
    DL_FOREACH (aggregator->children, child)
        connection_close(child->connection);
    size_t shard_count = aggregator->tally.shards.count;
    tally_free(&aggregator->tally);
    tally_init(&aggregator->tally, shard_count);
}

struct ordering_tree aggregator_as_tree(struct aggregator *root)
{
    return (struct ordering_tree){collect, distribute, disband, root};
}

void aggregator_attach(struct aggregator *root, struct ordering *ordering)
{
    root->ordering = ordering;
}
