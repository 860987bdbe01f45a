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
    struct child *children[COLUMN_MERGED + 1];
};

struct aggregator {
    struct network *network;
    uint64_t layout_version;
    struct ordering *ordering; /* A root's parent. */
    struct link parent;        /* Any other's. */
    struct tally tally;
    VECTOR(struct route) routes; /* By shard. */
    struct child *children;
};

void aggregator_link_route(struct link *link, uint32_t aggregator)
{
    enum service service = aggregator == NO_NODE ? SERVICE_ROOT_AGGREGATOR : SERVICE_AGGREGATOR;
    if (service != link->service)
        link_end(link);
    link->service = service;
    link_point_at(link, aggregator == NO_NODE ? link->network->leader : aggregator);
}

void aggregator_link_complain(struct link *link, u32_vector *unreachable)
{
    if (link->service == SERVICE_AGGREGATOR && link_is_broken(link))
        vector_push(unreachable, link->target);
}

/* Is this child the one just below us on the shard's way up? If not, its layout is stale, and it
 * will report again when it has ours. */
static bool is_on_route(const struct aggregator *aggregator, const struct shard_report *part,
                        uint32_t child)
{
    const struct layout *layout = aggregator->network->layout;
    const struct layout_shard *shard = layout_shard(layout, part->shard);
    uint32_t self = aggregator->ordering ? NO_NODE : aggregator->network->self;
    uint32_t below = NO_NODE, hop = layout_route(layout, shard->aggregator);
    for (; hop != self && hop != NO_NODE;
         hop = layout_route(layout, layout_node(layout, hop)->parent))
        below = hop;
    if (shard->state != SHARD_OPEN || hop != self)
        return false;
    if (below != NO_NODE)
        return child == below && part->column == COLUMN_MERGED;
    return part->column < layout->copies && shard->servers[part->column] == child;
}

static void route_to(struct child *child, const struct shard_report *part)
{
    struct aggregator *aggregator = child->aggregator;
    struct child **route = &aggregator->routes.items[part->shard].children[part->column];
    if (*route == child)
        return;
    /* The reporter has dialled again, and what is left in its old connection is stale. */
    if (*route)
        connection_close((*route)->connection);
    *route = child;
    if (aggregator->ordering)
        ordering_announce(aggregator->ordering);
}

static void on_report(void *owner, struct connection *connection, const struct message *message,
                      struct slice body)
{
    (void)body;
    struct child *child = owner;
    struct aggregator *aggregator = child->aggregator;
    const struct msg_report *report = &message->report;
    if (message->type != MSG_REPORT || !report_is_well_formed(report, aggregator->routes.count)) {
        connection_refuse_unexpected(connection);
        return;
    }
    size_t first = 0;
    vector_each (part, &report->shards) {
        if (is_on_route(aggregator, part, connection->peer) &&
            tally_add(&aggregator->tally, part,
                      part->segments ? report->counts.items + first : NULL))
            route_to(child, part);
        first += part->segments;
    }
}

static void on_child_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct child *child = owner;
    struct aggregator *aggregator = child->aggregator;
    vector_each (route, &aggregator->routes)
        for (size_t column = 0; column <= COLUMN_MERGED; column++)
            if (route->children[column] == child)
                route->children[column] = NULL;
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

    struct child *child = NEW(struct child);
    child->aggregator = aggregator;
    child->connection = connection;
    DL_APPEND(aggregator->children, child);
    connection_adopt(connection, &handler, child);
}

static void share_out(struct aggregator *aggregator, const struct msg_ordered *ordered)
{
    vector_each (head, &ordered->heads) {
        struct child **children = aggregator->routes.items[head->shard].children;
        for (size_t column = 0; column <= COLUMN_MERGED; column++)
            if (children[column])
                vector_push(&children[column]->share.heads, *head);
    }
    vector_each (run, &ordered->runs) {
        struct child **children = aggregator->routes.items[run->shard].children;
        for (size_t column = 0; column <= COLUMN_MERGED; column++)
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
        if (share->heads.count + share->runs.count > 0 &&
            child->connection->outbox.bytes < BACKLOG_MAX)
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

/* Every child reports again when it learns the layout, which rebuilds all that is dropped here. */
void aggregator_reconfigure(struct aggregator *aggregator)
{
    const struct network *network = aggregator->network;
    const struct layout *layout = network->layout;
    if (aggregator->parent.network)
        aggregator_link_route(&aggregator->parent,
                              layout_route(layout, layout_node(layout, network->self)->parent));
    if (aggregator->layout_version == layout->version)
        return;
    aggregator->layout_version = layout->version;
    tally_free(&aggregator->tally);
    tally_grow(&aggregator->tally, layout->shards.count);
    aggregator->routes.count = 0;
    while (aggregator->routes.count < layout->shards.count)
        vector_push(&aggregator->routes, (struct route){0});
}

struct aggregator *aggregator_create_root(struct network *network)
{
    struct aggregator *aggregator = NEW(struct aggregator);
    aggregator->network = network;
    return aggregator;
}

struct aggregator *aggregator_create_inner(struct network *network)
{
    static const struct handler handler = {.message = on_ordered};
    struct aggregator *aggregator = aggregator_create_root(network);
    link_init(&aggregator->parent, network, SERVICE_AGGREGATOR, &handler, aggregator, LINK_TO_NODE,
              NO_NODE);
    return aggregator;
}

void aggregator_destroy(struct aggregator *aggregator)
{
    tally_free(&aggregator->tally);
    vector_free(&aggregator->routes);
    free(aggregator);
}

void aggregator_advance(struct aggregator *aggregator)
{
    struct msg_report report;
    if (link_advance(&aggregator->parent))
        tally_repeat(&aggregator->tally);
    link_watch(&aggregator->parent, SECOND);
    if (link_has_room(&aggregator->parent, BACKLOG_MAX) &&
        tally_collect(&aggregator->tally, &report))
        link_send(&aggregator->parent, MESSAGE(MSG_REPORT, .report = report));
}

void aggregator_complain(struct aggregator *aggregator, u32_vector *unreachable)
{
    aggregator_link_complain(&aggregator->parent, unreachable);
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
    tally_grow(&aggregator->tally, shard_count);
}

struct ordering_tree aggregator_as_tree(struct aggregator *root)
{
    return (struct ordering_tree){collect, distribute, disband, root};
}

void aggregator_attach(struct aggregator *root, struct ordering *ordering)
{
    root->ordering = ordering;
}
