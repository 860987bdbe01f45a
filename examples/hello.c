/* Appends an order and its payment in one atomic step, then reads the order's history back.
 *
 *   cutlog dev &
 *   cc hello.c $(pkg-config --cflags --libs cutlog) -o hello && ./hello
 */
#include <cutlog.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const char *const tags[] = {"order:17"};

static cutlog_record text_record(const char *topic, const char *text)
{
    return (cutlog_record){
        .topic = topic, .data = text, .size = strlen(text), .tags = tags, .tag_count = 1};
}

static cutlog_status print_history(cutlog *log, uint64_t from)
{
    cutlog_subscription *subscription;
    cutlog_query query = {.from = from, .tags = tags, .tag_count = 1};
    cutlog_status status = cutlog_subscribe(log, &query, &subscription);
    if (status != CUTLOG_OK)
        return status;

    cutlog_record record;
    while ((status = cutlog_next(subscription, &record, -1)) == CUTLOG_OK || status == CUTLOG_GAP)
        if (status == CUTLOG_OK)
            printf("%" PRIu64 " %s: %.*s\n", record.position, record.topic, (int)record.size,
                   (const char *)record.data);
    cutlog_unsubscribe(subscription);
    return status == CUTLOG_END ? CUTLOG_OK : status;
}

int main(void)
{
    cutlog_record records[] = {text_record("orders", "two teas"),
                               text_record("payments", "paid 7.00")};
    cutlog *log;
    uint64_t position;
    cutlog_status status = cutlog_open(NULL, NULL, &log);
    if (status == CUTLOG_OK)
        status = cutlog_append(log, CUTLOG_ANY_SHARD, records, 2, &position);
    if (status == CUTLOG_OK)
        status = print_history(log, position);
    if (status != CUTLOG_OK)
        fprintf(stderr, "hello: %s\n", cutlog_error());
    cutlog_close(log);
    return status != CUTLOG_OK;
}
