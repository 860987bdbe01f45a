/* Reading by position: a subscription to those positions alone, copied into one allocation. */
#include <inttypes.h>

#include "base/check.h"
#include "base/sort.h"
#include "client/subscription.h"

struct copies {
    VECTOR(cutlog_record) records; /* Their pointers are not valid. */
    VECTOR(size_t) starts;         /* Of each one's topic, tags and data. */
    byte_vector bytes;
    size_t tag_count;
};

static void copy_record(struct copies *copies, const cutlog_record *record)
{
    vector_push(&copies->records, *record);
    vector_push(&copies->starts, copies->bytes.count);
    append_string(&copies->bytes, record->topic);
    for (size_t i = 0; i < record->tag_count; i++)
        append_string(&copies->bytes, record->tags[i]);
    vector_append(&copies->bytes, record->data, record->size);
    copies->tag_count += record->tag_count;
}

/* The result is the records in the order asked for, then their lists of tags, then their bytes. */
static cutlog_record *pack(struct copies *copies, const uint64_t *positions, size_t count)
{
    cutlog_record *packed = reallocate(
        NULL, count * sizeof *packed + copies->tag_count * sizeof(char *) + copies->bytes.count);
    const char **tags = (const char **)(packed + count);
    char *bytes = (char *)(tags + copies->tag_count);
    vector_copy(bytes, copies->bytes.items, copies->bytes.count);

    vector_each (record, &copies->records) {
        const char *next = bytes + copies->starts.items[record - copies->records.items];
        record->topic = next;
        record->tags = tags;
        next += strlen(next) + 1;
        for (size_t i = 0; i < record->tag_count; i++, next += strlen(next) + 1)
            *tags++ = next;
        record->data = next;
    }
    for (size_t i = 0; i < count; i++) {
        size_t at = vector_search(&copies->records, record, record->position < positions[i]);
        CHECK(at < copies->records.count);
        packed[i] = copies->records.items[at];
    }
    return packed;
}

static void free_copies(struct copies *copies)
{
    vector_free(&copies->records);
    vector_free(&copies->starts);
    vector_free(&copies->bytes);
}

cutlog_record *record_copy(const cutlog_record *record)
{
    struct copies copies = {0};
    copy_record(&copies, record);
    cutlog_record *copy = pack(&copies, &record->position, 1);
    free_copies(&copies);
    return copy;
}

static cutlog_status fetch(cutlog *log, const u64_vector *sorted, struct copies *copies)
{
    struct msg_answer now;
    if (!client_ask(log, MESSAGE(MSG_TAIL), &now))
        return client_failure();
    uint64_t last = vector_last(sorted);
    if (sorted->items[0] == 0 || last > now.tail) {
        error_set(client_error(), ERROR_NOT_FOUND,
                  "there is no position %" PRIu64
                  ": positions start at 1, and the tail is %" PRIu64,
                  last > now.tail ? last : 0, now.tail);
        return CUTLOG_NOT_FOUND;
    }
    cutlog_subscription *subscription = subscription_create(log);
    subscription_read(subscription,
                      (struct reader_plan){{.system = true}, SPAN_OF(sorted), .end = last + 1},
                      &now);
    cutlog_record record;
    cutlog_status status;
    while ((status = cutlog_next(subscription, &record, -1)) == CUTLOG_OK)
        copy_record(copies, &record);
    cutlog_unsubscribe(subscription);
    return status == CUTLOG_END ? CUTLOG_OK : status;
}

cutlog_status cutlog_read(cutlog *log, const uint64_t *positions, size_t count,
                          cutlog_record **records)
{
    *records = NULL;
    if (count == 0 || count > READ_POSITIONS_MAX) {
        error_set(client_error(), ERROR_INVALID, "a read takes 1 to %d positions, not %zu",
                  READ_POSITIONS_MAX, count);
        return CUTLOG_INVALID;
    }
    u64_vector sorted = {0};
    vector_append(&sorted, positions, count);
    sorted.count = sort_distinct(sorted.items, count);

    struct copies copies = {0};
    cutlog_status status = fetch(log, &sorted, &copies);
    if (status == CUTLOG_OK)
        *records = pack(&copies, positions, count);
    free_copies(&copies);
    vector_free(&sorted);
    return status;
}
