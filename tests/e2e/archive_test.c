/* test_archive.py runs this twice. The first run fills an empty log, and each checks all of it:
 * before archiving, and once the hot log has gone. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/e2e/library.h"

enum {
    TOPICS = 3000,
    RECORDS = 2 * TOPICS,
    RECORDS_AN_APPEND = 250,
    LARGEST = 4 << 20,
    LARGEST_EVERY = 2900,
};

struct expected {
    char topic[32], tag[32];
    const char *tags[1];
    cutlog_record record;
};

static char payload[LARGEST + RECORDS];
static struct expected expected[RECORDS + 1]; /* By position. */

static void describe(uint64_t position)
{
    struct expected *it = &expected[position];
    snprintf(it->topic, sizeof it->topic, "many/%04d", (int)(position % TOPICS));
    snprintf(it->tag, sizeof it->tag, "n:%d", (int)position);
    it->tags[0] = it->tag;
    it->record = (cutlog_record){.topic = it->topic,
                                 .data = payload + position,
                                 .size = position % LARGEST_EVERY ? position % 50 : LARGEST,
                                 .tags = it->tags,
                                 .tag_count = position % 2};
}

static void expect_record(const cutlog_record *record, uint64_t position)
{
    const cutlog_record *wanted = &expected[position].record;
    assert_int_equal(record->position, position);
    assert_string_equal(record->topic, wanted->topic);
    assert_int_equal(record->size, wanted->size);
    assert_true(wanted->size == 0 || memcmp(record->data, wanted->data, wanted->size) == 0);
    assert_int_equal(record->tag_count, wanted->tag_count);
    if (wanted->tag_count)
        assert_string_equal(record->tags[0], wanted->tags[0]);
}

TEST(the_log_is_filled_unless_it_has_been)
{
    uint64_t noise = 1, tail;
    for (size_t i = 0; i < sizeof payload; i++) {
        noise = noise * 6364136223846793005U + 1442695040888963407U;
        payload[i] = (char)(noise >> 56);
    }
    for (uint64_t position = 1; position <= RECORDS; position++)
        describe(position);

    cutlog *log = connect_with(NULL);
    assert_ok(cutlog_tail(log, &tail));
    for (int shard = 0; tail < RECORDS; shard = (shard + 1) % cutlog_shard_count(log)) {
        cutlog_record records[RECORDS_AN_APPEND];
        for (size_t i = 0; i < RECORDS_AN_APPEND; i++)
            records[i] = expected[++tail].record;
        assert_ok(cutlog_append(log, shard, records, RECORDS_AN_APPEND, NULL));
    }
    cutlog_close(log);
}

TEST(positions_are_read_in_any_order)
{
    static uint64_t positions[RECORDS + 1];
    for (uint64_t i = 0; i <= RECORDS; i++) /* All of them, and then the first again. */
        positions[i] = i * 1013 % RECORDS + 1;
    cutlog *log = connect_with(NULL);
    cutlog_record *records;
    assert_ok(cutlog_read(log, positions, RECORDS + 1, &records));
    for (size_t i = 0; i <= RECORDS; i++)
        expect_record(&records[i], positions[i]);
    free(records);
    for (size_t i = 0; i < RECORDS; i += 199) {
        assert_ok(cutlog_read(log, &positions[i], 1, &records));
        expect_record(records, positions[i]);
        free(records);
    }
    cutlog_close(log);
}

static void expect_every(cutlog *log, const char *topic, uint64_t first, uint64_t step)
{
    cutlog_subscription *subscription = subscribe(log, (cutlog_query){.topic = topic});
    for (uint64_t position = first; position <= RECORDS; position += step) {
        cutlog_record record;
        assert_ok(cutlog_next(subscription, &record, -1));
        expect_record(&record, position);
    }
    cutlog_unsubscribe(subscription);
}

TEST(one_topic_is_read_among_thousands)
{
    cutlog *log = connect_with(NULL);
    for (uint64_t first = 100; first <= TOPICS; first += 100)
        expect_every(log, expected[first].topic, first, TOPICS);
    cutlog_close(log);
}

TEST(the_whole_log_is_in_order)
{
    cutlog *log = connect_with(NULL);
    expect_every(log, NULL, 1, 1);
    cutlog_close(log);
}

RUN_TESTS(cmocka_unit_test(the_log_is_filled_unless_it_has_been),
          cmocka_unit_test(positions_are_read_in_any_order),
          cmocka_unit_test(one_topic_is_read_among_thousands),
          cmocka_unit_test(the_whole_log_is_in_order))
