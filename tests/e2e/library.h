/* What the tests of the public API share. */
#pragma once

#include <cutlog.h>
#include <string.h>

#include "tests/unit/test.h"

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        cutlog_status status_ = (call);                                                            \
        if (status_ != CUTLOG_OK)                                                                  \
            fail_msg("status %d: %s", status_, cutlog_error());                                    \
    } while (0)

static inline cutlog *connect_with(const cutlog_options *options)
{
    cutlog *log;
    assert_ok(cutlog_open(NULL, options, &log));
    return log;
}

static inline cutlog_record text(const char *topic, const char *data)
{
    return (cutlog_record){.topic = topic, .data = data, .size = strlen(data)};
}

static inline uint64_t append(cutlog *log, int shard, cutlog_record record)
{
    uint64_t position;
    assert_ok(cutlog_append(log, shard, &record, 1, &position));
    return position;
}

static inline void expect_text(const cutlog_record *record, const char *data)
{
    assert_int_equal(record->size, strlen(data));
    assert_memory_equal(record->data, data, record->size);
}

static inline cutlog_record expect_next(cutlog_subscription *subscription, const char *data)
{
    cutlog_record record;
    assert_ok(cutlog_next(subscription, &record, -1));
    expect_text(&record, data);
    return record;
}

static inline void expect_end(cutlog_subscription *subscription)
{
    cutlog_record record;
    assert_int_equal(cutlog_next(subscription, &record, -1), CUTLOG_END);
    cutlog_unsubscribe(subscription);
}

static inline cutlog_subscription *subscribe(cutlog *log, cutlog_query query)
{
    cutlog_subscription *subscription;
    assert_ok(cutlog_subscribe(log, &query, &subscription));
    return subscription;
}
