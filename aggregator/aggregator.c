#include "aggregator/aggregator.h"

#include <utlist.h>

#include "aggregator/tally.h"
#include "ordering/excerpt.h"

/* Beyond this, reports merge and wait, and runs are dropped for the server to fetch later. */
#define BACKLOG_MAX (4 * MIB)

/* A child with no readers hears of other shards' cuts only this often. */
#define TAIL_PERIOD (250 * MILLISECOND)

struct shard_range {
    uint32_t first, end;
    uint8_t column;
};

struct child {
    struct aggregator *aggregator;
    struct connection *connection;
    VECTOR(struct shard_range) ranges; /* Those that it reports for, ascending. */
    bool wants_tail;
    uint64_t tail_due_at;
    uint64_t records_told;       /* If its shards have more, it has missed a run. */
    struct msg_ordered withheld; /* The latest that had no runs for it, if it has heads. */
    VECTOR(struct shard_offset) withheld_heads;
    struct child *prev, *next;
};

struct aggregator {
    struct network *network;
    uint64_t layout_version;
    struct ordering *ordering; /* A root's parent. */
    struct link parent;        /* Any other's. */
    struct tally tally;

    struct child *children;
    struct excerpt share; /* Scratch space: a child's part of what is being distributed. */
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

static bool covers(const struct shard_range *range, const struct shard_report *part)
{
    return range->first <= part->shard && part->shard < range->end && range->column == part->column;
}

static const struct shard_range *range_of(const struct child *child,
                                          const struct shard_report *part)
{
    size_t at = vector_search(&child->ranges, range, range->end <= part->shard);
    bool found = at < child->ranges.count && covers(&child->ranges.items[at], part);
    return found ? &child->ranges.items[at] : NULL;
}

static uint64_t count_records(const struct msg_ordered *share)
{
    uint64_t records = 0;
    vector_each (head, &share->heads)
        records += head->offset;
    return records;
}

static void send_share(struct child *child, const struct msg_ordered *share)
{
    if (child->connection->outbox.bytes >= BACKLOG_MAX)
        return;
    connection_send(child->connection, MESSAGE(MSG_ORDERED, .ordered = *share));
    child->records_told = count_records(share);
    child->tail_due_at = child->aggregator->network->clock.now + TAIL_PERIOD;
    child->withheld.heads.count = 0;
}

static void withhold(struct child *child, const struct msg_ordered *share)
{
    child->withheld_heads.count = 0;
    vector_append(&child->withheld_heads, share->heads.items, share->heads.count);
    child->withheld = *share;
    child->withheld.heads.items = child->withheld_heads.items;
}

static void add_route(struct child *child, const struct shard_report *part)
{
    struct aggregator *aggregator = child->aggregator;
    /* The reporter has dialled again, and what is left in its old connection is stale. */
    struct child *other;
    DL_FOREACH (aggregator->children, other)
        if (other->connection->peer == child->connection->peer && range_of(other, part))
            connection_close(other->connection);

    size_t at = vector_search(&child->ranges, range, range->end <= part->shard);
    struct shard_range *before = at > 0 ? &child->ranges.items[at - 1] : NULL;
    if (before && before->end == part->shard && before->column == part->column)
        before->end++;
    else
        vector_insert(&child->ranges, at,
                      (struct shard_range){part->shard, part->shard + 1, part->column});
    child->tail_due_at = 0;
    if (aggregator->ordering)
        ordering_announce(aggregator->ordering);
}

/* False if the part is not this child's to report. */
static bool find_route(struct child *child, const struct shard_report *part,
                       struct shard_range *range)
{
    if (!range_of(child, part) && is_on_route(child->aggregator, part, child->connection->peer))
        add_route(child, part);
    const struct shard_range *found = range_of(child, part);
    if (found)
        *range = *found;
    return found != NULL;
}

static void on_report(void *owner, struct connection *connection, const struct message *message,
                      struct slice body)
{
    (void)body;
    struct child *child = owner;
    struct aggregator *aggregator = child->aggregator;
    const struct msg_report *report = &message->report;
    if (message->type != MSG_REPORT ||
        !report_is_well_formed(report, aggregator->tally.shards.count)) {
        connection_refuse_unexpected(connection);
        return;
    }
    child->wants_tail = report->wants_tail;
    if (child->wants_tail && child->withheld.heads.count > 0)
        send_share(child, &child->withheld);

    struct shard_range range = {0};
    const struct segment_count *counts = report->counts.items;
    vector_each (part, &report->shards) {
        if ((covers(&range, part) || find_route(child, part, &range)) &&
            !tally_add(&aggregator->tally, part, counts))
            connection_refuse_unexpected(connection);
        if (part->segments > 0)
            counts += part->segments;
    }
}

static void on_child_closed(void *owner, struct connection *connection)
{
    struct child *child = owner;
    struct aggregator *aggregator = child->aggregator;
    (void)connection;
    DL_DELETE(aggregator->children, child);
    vector_free(&child->ranges);
    vector_free(&child->withheld_heads);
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

/* The heads and the runs are in the order of their shards. */
static void add_range(struct excerpt *share, const struct msg_ordered *ordered,
                      struct shard_range range)
{
    size_t first = vector_search(&ordered->heads, head, head->shard < range.first);
    size_t end = vector_search(&ordered->heads, head, head->shard < range.end);
    if (first < end)
        vector_append(&share->heads, ordered->heads.items + first, end - first);
    first = vector_search(&ordered->runs, run, run->shard < range.first);
    end = vector_search(&ordered->runs, run, run->shard < range.end);
    if (first < end)
        vector_append(&share->runs, ordered->runs.items + first, end - first);
}

static void distribute(void *owner, const struct msg_ordered *ordered)
{
    struct aggregator *aggregator = owner;
    struct excerpt *scratch = &aggregator->share;
    struct child *child;
    DL_FOREACH (aggregator->children, child) {
        scratch->heads.count = scratch->runs.count = 0;
        vector_each (range, &child->ranges)
            add_range(scratch, ordered, *range);
        struct msg_ordered share = {.version = ordered->version,
                                    .slot = ordered->slot,
                                    .tail = ordered->tail,
                                    .heads = SPAN_OF(&scratch->heads),
                                    .runs = SPAN_OF(&scratch->runs)};
        bool is_wanted = child->wants_tail || count_records(&share) != child->records_told ||
                         aggregator->network->clock.now >= child->tail_due_at;
        if (share.runs.count > 0 || (share.heads.count > 0 && is_wanted))
            send_share(child, &share);
        else if (share.heads.count > 0)
            withhold(child, &share);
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
    tally_reset(&aggregator->tally, layout->shards.count);

    struct child *child;
    DL_FOREACH (aggregator->children, child)
        child->ranges.count = 0;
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

    excerpt_free(&aggregator->share);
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
        link_send(&aggregator->parent,
                  MESSAGE(MSG_REPORT, .report = {SPAN_OF(&report.shards), SPAN_OF(&report.counts),
                                                 .wants_tail = true}));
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
    tally_reset(&aggregator->tally, aggregator->tally.shards.count);
}

struct ordering_tree aggregator_as_tree(struct aggregator *root)
{
    return (struct ordering_tree){collect, distribute, disband, root};
}

void aggregator_attach(struct aggregator *root, struct ordering *ordering)
{
    root->ordering = ordering;
}
