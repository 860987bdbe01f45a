/* The next and the previous record with a tag. */
#include "client/subscription.h"
#include "wire/names.h"

/* Without the index, a search backwards scans this many positions, and then ever more. */
enum { FIRST_STRIDE = 4096, FIRST_CANDIDATES = 4, GROWTH = 8 };

struct hunt {
    cutlog *log;
    cutlog_query query;
    struct msg_answer now;
    cutlog_record *record;
};

static bool begin(struct hunt *hunt, cutlog *log, const char *topic, const char *const *tag)
{
    *hunt = (struct hunt){log, {topic, tag, 1}};
    if (topic && topic_is_snapshot(topic))
        return FAIL(client_error(), ERROR_INVALID, "a snapshot can only be read in order");
    return (!topic || name_is_valid("topic", topic, client_error())) &&
           name_is_valid("tag", *tag, client_error()) &&
           client_ask(log, MESSAGE(MSG_TAIL), &hunt->now);
}

static cutlog_status end(const struct hunt *hunt, cutlog_status status, cutlog_record **record)
{
    *record = status == CUTLOG_END || status == CUTLOG_OK ? hunt->record : NULL;
    if (*record)
        return CUTLOG_OK;
    free(hunt->record);
    if (status != CUTLOG_END)
        return status;
    error_set(client_error(), ERROR_NOT_FOUND, "no record there has the tag \"%s\"",
              hunt->query.tags[0]);
    return CUTLOG_NOT_FOUND;
}

cutlog_status cutlog_next_by_tag(cutlog *log, const char *topic, const char *tag, uint64_t position,
                                 cutlog_record **record)
{
    struct hunt hunt;
    if (!begin(&hunt, log, topic, &tag))
        return end(&hunt, client_failure(), record);
    cutlog_subscription *subscription = subscription_create(log);
    tag_walk_begin(subscription, (struct reader_plan){hunt.query, .start = position}, &hunt.now);
    cutlog_record next;
    cutlog_status status;
    while ((status = cutlog_next(subscription, &next, -1)) == CUTLOG_GAP)
        continue;
    hunt.record = status == CUTLOG_OK ? record_copy(&next) : NULL;
    cutlog_unsubscribe(subscription);
    return end(&hunt, status, record);
}

/* Keeps the last match in the range. */
static cutlog_status scan(struct hunt *hunt, struct range range, const u64_vector *hints)
{
    cutlog_subscription *subscription = subscription_create(hunt->log);
    subscription_read(subscription,
                      (struct reader_plan){hunt->query, .hints = SPAN_OF(hints),
                                           .start = range.first, .end = range.end},
                      &hunt->now);
    cutlog_record next;
    cutlog_status status;
    while ((status = cutlog_next(subscription, &next, -1)) == CUTLOG_OK || status == CUTLOG_GAP) {
        if (status == CUTLOG_GAP)
            continue;
        free(hunt->record);
        hunt->record = record_copy(&next);
    }
    cutlog_unsubscribe(subscription);
    return status;
}

/* Searches the part of the log just below `*before`, and moves that down past it. */
static cutlog_status step_back(struct hunt *hunt, uint64_t *before, uint64_t stride,
                               uint32_t candidates)
{
    struct tag_page page;
    u64_vector hints = {0};
    struct range range = {*before - MIN(*before - 1, stride), *before};
    cutlog_status status = CUTLOG_END;
    if (!tag_index_search(hunt->log, hunt->query.topic, hunt->query.tags[0],
                          (struct tag_search){1, *before, candidates, true}, &page, &hints)) {
        status = scan(hunt, range, &hints);
    } else {
        range.first = MAX(range.first, page.end);
        if (range.first < range.end)
            status = scan(hunt, range, &(u64_vector){0});
        bool reaches_index = range.first == page.end;
        if (reaches_index && status == CUTLOG_END && !hunt->record && hints.count > 0)
            status = scan(hunt, (struct range){page.first, page.end}, &hints);
        range.first = reaches_index ? page.first : range.first;
    }
    vector_free(&hints);
    *before = range.first;
    return status;
}

cutlog_status cutlog_previous_by_tag(cutlog *log, const char *topic, const char *tag,
                                     uint64_t position, cutlog_record **record)
{
    struct hunt hunt;
    if (!begin(&hunt, log, topic, &tag))
        return end(&hunt, client_failure(), record);
    uint64_t before = MIN(position, hunt.now.tail) + 1, stride = FIRST_STRIDE;
    cutlog_status status = CUTLOG_END;
    for (uint32_t candidates = FIRST_CANDIDATES; status == CUTLOG_END && !hunt.record && before > 1;
         candidates = MIN(candidates * GROWTH, TAG_POSITIONS_MAX)) {
        status = step_back(&hunt, &before, stride, candidates);
        stride = MIN(stride * GROWTH, before);
    }
    return end(&hunt, status, record);
}
