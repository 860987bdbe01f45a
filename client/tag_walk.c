/* Reading by tag. The index only says where not to look: the records come from the log, and their
 * tags are checked as ever. So a read is right, if slower, while the index trails or is down. */
#include "base/fields.h"
#include "client/subscription.h"
#include "wire/names.h"

#define INDEX_PATIENCE SECOND
enum { FIRST_PAGE = 256, PAGE_GROWTH = 8, SCANNED_SPAN_MAX = 256, DENSE_ONE_IN = 4 };

static bool has_index_for(cutlog *log, const char *tag)
{
    pthread_mutex_lock(&log->engine->lock);
    const struct layout *layout = &log->engine->layout;
    const struct partition_facts *facts = map_route(&layout->map, TABLE_TAGS, tag);
    bool has_owner = facts && facts->owner != NO_NODE;
    pthread_mutex_unlock(&log->engine->lock);
    return has_owner;
}

bool tag_index_search(cutlog *log, const char *topic, const char *tag, struct tag_search search,
                      struct tag_page *page, u64_vector *positions)
{
    positions->count = 0;
    if (search.end - MIN(search.first, search.end) <= SCANNED_SPAN_MAX ||
        (topic && topic_is_reserved(topic)) || !has_index_for(log, tag))
        return false;
    byte_vector body = {0};
    append_bytes(&body, &search, sizeof search);
    put_string(&body, topic);
    struct call call = {{.kind = CALL_READ, .table = TABLE_TAGS, .name = tag},
                        .timeout = INDEX_PATIENCE};
    struct slice answer;
    bool ok = client_call(log, call, &body, &answer) == CUTLOG_OK;
    struct fields fields = {answer};
    page->first = take_u64(&fields);
    page->end = take_u64(&fields);
    ok = ok && page->first < page->end;
    while (ok && fields.rest.size > 0)
        vector_push(positions, take_u64(&fields));
    slice_release(&answer);
    return ok;
}

/* Goes by the rarest of the query's tags. Returns where the page ends, or 0 if there is none. */
static uint64_t find_page(cutlog_subscription *subscription, struct tag_search search)
{
    struct tag_walk *walk = &subscription->walk;
    const cutlog_query *query = &walk->plan.query;
    u64_vector positions = {0};
    uint64_t end = 0;
    double lowest = 2;
    struct tag_page page;
    for (size_t i = 0; i < query->tag_count && lowest > 0 &&
                       tag_index_search(subscription->log, query->topic, query->tags[i], search,
                                        &page, &positions);
         i++) {
        double density = (double)positions.count / (double)(page.end - page.first);
        if (density >= lowest)
            continue;
        lowest = density;
        end = page.end;
        walk->hints.count = 0;
        vector_append(&walk->hints, positions.items, positions.count);
    }
    vector_free(&positions);
    /* With no hint at all, the reader would look everywhere. */
    if (end && walk->hints.count == 0)
        vector_push(&walk->hints, end - 1);
    if (lowest * DENSE_ONE_IN > 1)
        walk->hints.count = 0;
    return end;
}

/* The servers must know of every trim that the index did, so their version is asked for after it.
 */
static void read_page(cutlog_subscription *subscription, struct reader_plan plan, uint64_t first)
{
    struct tag_walk *walk = &subscription->walk;
    struct msg_answer now = {.version = plan.version, .archived = plan.archived};
    uint64_t end = find_page(
        subscription, (struct tag_search){first, MIN(plan.end, walk->tail + 1), walk->limit});
    struct msg_answer later;
    if (end && client_ask(subscription->log, MESSAGE(MSG_TAIL), &later)) {
        now = later;
        plan.end = end;
        plan.hints.items = walk->hints.items;
        plan.hints.count = walk->hints.count;
    }
    walk->limit = plan.end < walk->plan.end ? MIN(walk->limit * PAGE_GROWTH, TAG_POSITIONS_MAX) : 0;
    subscription_read(subscription, plan, &now);
}

void tag_walk_begin(cutlog_subscription *subscription, struct reader_plan plan,
                    const struct msg_answer *now)
{
    if (plan.query.tag_count == 0) {
        subscription_read(subscription, plan, now);
        return;
    }
    plan.end = plan.end ? plan.end : plan.query.follow ? UINT64_MAX : now->tail + 1;
    plan.version = now->version;
    plan.archived = now->archived;
    subscription->walk.plan = plan;
    subscription->walk.tail = now->tail;
    subscription->walk.limit = FIRST_PAGE;
    read_page(subscription, plan, MAX(MAX(plan.query.from, plan.start), 1));
}

bool tag_walk_turn(cutlog_subscription *subscription)
{
    struct reader *reader = &subscription->reader;
    struct reader_plan plan = subscription->walk.plan;
    if (subscription->walk.limit == 0 || reader->next >= plan.end)
        return false;
    plan.start = reader->next;
    if (reader->has_begun)
        plan.query.from = subscription->walk.plan.query.from = plan.start;

    reader_stop(reader);
    subscription->is_settled = false;
    read_page(subscription, plan, plan.start);
    return true;
}
