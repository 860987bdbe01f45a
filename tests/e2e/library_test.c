/* The public API, through the shared library. test_library.py gives it a cluster of two shards. */
#include <cutlog.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/e2e/library.h"

#define MIB ((size_t)1 << 20)

TEST(an_append_that_spans_topics_is_adjacent_and_read_by_position)
{
    cutlog *log = connect_with(NULL);
    const char *tags[] = {"x", "y"};
    cutlog_record records[] = {text("span/a", "1"), text("span/b", ""), text("span/a", "3")};
    records[2].tags = tags;
    records[2].tag_count = 2;
    uint64_t first, tail;
    assert_ok(cutlog_append(log, 0, records, 3, &first));
    uint64_t other = append(log, 1, text("span/c", "4"));
    assert_int_equal(other, first + 3);
    assert_ok(cutlog_tail(log, &tail));
    assert_int_equal(tail, other);

    cutlog_record *read;
    assert_ok(cutlog_read(log, (uint64_t[]){other, first + 2, first + 1, other}, 4, &read));
    expect_text(&read[0], "4");
    assert_string_equal(read[1].tags[1], "y");
    assert_string_equal(read[2].topic, "span/b");
    expect_text(&read[2], "");
    assert_int_equal(read[3].position, other);
    free(read);
    assert_int_equal(cutlog_read(log, (uint64_t[]){tail + 1}, 1, &read), CUTLOG_NOT_FOUND);
    assert_int_equal(cutlog_read(log, (uint64_t[]){0}, 1, &read), CUTLOG_NOT_FOUND);

    cutlog_subscription *by_topic = subscribe(log, (cutlog_query){.topic = "span/a"});
    expect_next(by_topic, "1");
    expect_next(by_topic, "3");
    expect_end(by_topic);
    cutlog_subscription *by_tags =
        subscribe(log, (cutlog_query){.tags = tags, .tag_count = 2, .from = first});
    expect_next(by_tags, "3");
    expect_end(by_tags);
    cutlog_close(log);
}

TEST(a_follower_waits_and_times_select)
{
    cutlog *log = connect_with(NULL);
    cutlog_subscription *follower =
        subscribe(log, (cutlog_query){.topic = "later", .follow = true});
    cutlog_record record;
    assert_int_equal(cutlog_next(follower, &record, 20), CUTLOG_TIMEOUT);
    const char *words[] = {"one", "two", "three"};
    int64_t times[3];
    for (int i = 0; i < 3; i++) {
        append(log, i % 2, text("later", words[i]));
        times[i] = expect_next(follower, words[i]).time;
    }
    cutlog_unsubscribe(follower);

    assert_true(times[0] <= times[1] && times[1] <= times[2]);
    cutlog_subscription *range =
        subscribe(log, (cutlog_query){.topic = "later", .since = times[1], .until = times[2]});
    for (int i = 0; i < 3; i++)
        if (times[i] >= times[1] && times[i] < times[2])
            expect_next(range, words[i]);
    expect_end(range);
    cutlog_close(log);
}

static void count_in_order(void *context, cutlog_status status, uint64_t position)
{
    uint64_t *next = context;
    *next += status == CUTLOG_OK && position == *next;
}

static int place_by_size(void *calls, const cutlog_record *records, size_t count, int shard_count)
{
    ++*(int *)calls;
    return (int)(records[count - 1].size % (size_t)shard_count);
}

TEST(pipelined_appends_keep_their_order_across_shards)
{
    enum { COUNT = 20000 };
    int calls = 0;
    cutlog *log = connect_with(
        &(cutlog_options){.window_bytes = 16384, .place = place_by_size, .place_context = &calls});
    uint64_t first = append(log, 0, text("pipe", "")) + 1, next = first;
    for (int i = 0; i < COUNT; i++) {
        cutlog_record record = text("pipe", i / 500 % 2 ? "odd" : "even");
        assert_ok(cutlog_append_async(log, CUTLOG_ANY_SHARD, &record, 1, count_in_order, &next));
    }
    assert_ok(cutlog_flush(log));
    assert_int_equal(next, first + COUNT);
    assert_int_equal(calls, COUNT);
    cutlog_close(log);
}

enum { THREADS = 8, APPENDS_EACH = 100 };

static void *append_and_read_back(void *log)
{
    for (int i = 0; i < APPENDS_EACH; i++) {
        char data[64];
        snprintf(data, sizeof data, "%p %d", (void *)data, i);
        cutlog_record record = text("threads", data), *read;
        uint64_t position;
        if (cutlog_append(log, i % 2, &record, 1, &position) != CUTLOG_OK ||
            cutlog_read(log, &position, 1, &read) != CUTLOG_OK)
            return NULL;
        bool same = read->size == record.size && memcmp(read->data, data, record.size) == 0;
        free(read);
        if (!same)
            return NULL;
    }
    return log;
}

TEST(threads_share_a_client)
{
    cutlog *log = connect_with(NULL);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, append_and_read_back, log), 0);
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    cutlog_close(log);
}

TEST(a_forked_child_opens_its_own_client)
{
    cutlog *log = connect_with(NULL);
    append(log, 0, text("fork", "parent"));
    pid_t child = fork();
    if (child == 0) {
        cutlog *own;
        cutlog_record record = text("fork", "child");
        bool refused = cutlog_append(log, 0, &record, 1, NULL) == CUTLOG_INVALID;
        cutlog_close(log);
        _exit(!(refused && cutlog_open(NULL, NULL, &own) == CUTLOG_OK &&
                cutlog_append(own, 0, &record, 1, NULL) == CUTLOG_OK));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    append(log, 0, text("fork", "parent again"));
    cutlog_subscription *subscription = subscribe(log, (cutlog_query){.topic = "fork"});
    expect_next(subscription, "parent");
    expect_next(subscription, "child");
    expect_next(subscription, "parent again");
    expect_end(subscription);
    cutlog_close(log);
}

struct probe {
    cutlog *log;
    cutlog_status status;
};

static void try_to_wait(void *context, cutlog_status status, uint64_t position)
{
    (void)status, (void)position;
    struct probe *probe = context;
    probe->status = cutlog_flush(probe->log);
}

TEST(a_callback_that_would_deadlock_is_refused)
{
    struct probe probe = {connect_with(NULL), CUTLOG_OK};
    cutlog_record record = text("callback", "");
    assert_ok(cutlog_append_async(probe.log, 0, &record, 1, try_to_wait, &probe));
    cutlog_close(probe.log);
    assert_int_equal(probe.status, CUTLOG_INVALID);
}

struct chain {
    cutlog *log;
    int accepted, completed;
};

static void append_another(void *context, cutlog_status status, uint64_t position)
{
    (void)status, (void)position;
    struct chain *chain = context;
    cutlog_record record = text("chain", "");
    chain->completed++;
    chain->accepted +=
        cutlog_append_async(chain->log, 0, &record, 1, append_another, chain) == CUTLOG_OK;
}

TEST(closing_completes_every_accepted_append)
{
    struct chain chain = {connect_with(NULL), 1, 0};
    cutlog_record record = text("chain", "");
    assert_ok(cutlog_append_async(chain.log, 0, &record, 1, append_another, &chain));
    cutlog_close(chain.log);
    assert_int_equal(chain.completed, chain.accepted);
}

static void expect_refusal(cutlog *log, int shard, const cutlog_record *records, size_t count,
                           const char *reason)
{
    assert_int_equal(cutlog_append(log, shard, records, count, NULL), CUTLOG_INVALID);
    assert_contains(cutlog_error(), reason);
}

TEST(the_limits_are_exact_and_a_refusal_stores_nothing)
{
    static char data[4 * MIB + 1], name[257];
    memset(name, 'n', 256);
    const char *tags[33];
    for (int i = 0; i < 33; i++)
        tags[i] = name + 1;
    cutlog_record largest = {name + 1, data, 4 * MIB, tags, 32};
    cutlog_record records[] = {largest, largest, largest, largest, text("big", "x")};

    cutlog *log = connect_with(NULL);
    uint64_t before = append(log, 0, text("big", "")), first;
    expect_refusal(log, 0, records, 5, "16 MiB");
    expect_refusal(log, 0, (cutlog_record[]){text("big", "fine"), {"big", data, sizeof data}}, 2,
                   "4 MiB");
    expect_refusal(log, 0, &(cutlog_record){"big", "", 0, tags, 33}, 1, "32");
    expect_refusal(log, 0, &(cutlog_record){name, "", 0}, 1, "255");
    expect_refusal(log, 0, &(cutlog_record){NULL, "", 0}, 1, "empty");
    expect_refusal(log, 0, &(cutlog_record){"\xc3", "", 0}, 1, "UTF-8");
    expect_refusal(log, 0, &(cutlog_record){"$own", "", 0}, 1, "reserved");
    expect_refusal(log, 0, records, 0, "at least one");
    expect_refusal(log, 2, records, 1, "no shard 2");

    assert_ok(cutlog_append(log, 0, records, 4, &first));
    assert_int_equal(first, before + 1);
    cutlog_record *read;
    assert_ok(cutlog_read(log, (uint64_t[]){first + 3}, 1, &read));
    assert_int_equal(read->size, 4 * MIB);
    assert_int_equal(read->tag_count, 32);
    free(read);
    cutlog_close(log);
}

TEST(a_trimmed_topic_is_an_error_to_its_readers_and_a_gap_to_the_rest)
{
    cutlog *log = connect_with(NULL);
    uint64_t first;
    assert_ok(cutlog_append(
        log, 1,
        (cutlog_record[]){text("kept", "k"), text("cut", "1"), text("cut", "2"), text("cut", "3")},
        4, &first));
    assert_ok(cutlog_trim(log, "cut", first + 3));
    assert_int_equal(cutlog_trim(log, "cut", first + 5), CUTLOG_INVALID);

    cutlog_record record, *read;
    cutlog_subscription *subscription =
        subscribe(log, (cutlog_query){.topic = "cut", .from = first});
    assert_int_equal(cutlog_next(subscription, &record, -1), CUTLOG_TRIMMED);
    assert_int_equal(record.position, first + 3);
    cutlog_unsubscribe(subscription);
    assert_int_equal(cutlog_read(log, (uint64_t[]){first, first + 1}, 2, &read), CUTLOG_TRIMMED);

    subscription = subscribe(log, (cutlog_query){.from = first});
    expect_next(subscription, "k");
    assert_int_equal(cutlog_next(subscription, &record, -1), CUTLOG_GAP);
    assert_int_equal(record.position, first + 1);
    assert_int_equal(record.size, 2);
    expect_next(subscription, "3");
    expect_end(subscription);
    cutlog_close(log);
}

/* The pause is the point: it is longer than a reader's patience with a replica. */
TEST(a_program_that_seldom_polls_still_gets_its_records)
{
    static char data[MIB / 2];
    cutlog *log = connect_with(NULL);
    uint64_t position = append(log, 0, (cutlog_record){"polled", data, sizeof data});
    cutlog_subscription *subscription =
        subscribe(log, (cutlog_query){.topic = "polled", .from = position, .follow = true});
    cutlog_record record;
    for (int polls = 0; cutlog_next(subscription, &record, 0) != CUTLOG_OK; polls++) {
        assert_in_range(polls, 0, 20);
        usleep(2100000);
    }
    assert_int_equal(record.size, sizeof data);
    cutlog_unsubscribe(subscription);
    cutlog_close(log);
}

TEST(the_times_that_a_producer_gives_are_ignored)
{
    cutlog *log = connect_with(NULL);
    cutlog_record records[] = {text("times", "1970"), text("times", "2100")}, *stored;
    records[0].time = 1;
    records[1].time = INT64_C(4102444800000000000);
    uint64_t positions[] = {append(log, 0, records[0]), append(log, 0, records[1])};
    assert_ok(cutlog_read(log, positions, 2, &stored));
    assert_in_range(stored[0].time, records[0].time + 1, stored[1].time);
    assert_true(stored[1].time < records[1].time);
    free(stored);
    cutlog_close(log);
}

static void note_thread(void *thread, cutlog_status status, uint64_t position)
{
    (void)position;
    if (status == CUTLOG_OK)
        *(pthread_t *)thread = pthread_self();
}

TEST(siblings_share_a_thread_but_not_their_failures_and_close_in_any_order)
{
    cutlog *first = connect_with(NULL), *second, *fenced;
    assert_ok(cutlog_open_sibling(first, NULL, &second));
    assert_ok(cutlog_open_sibling(second, &(cutlog_options){.claim = "nobody's", .claim_epoch = 1},
                                  &fenced));
    cutlog_record record = text("siblings", "one");
    pthread_t threads[] = {pthread_self(), pthread_self()};
    assert_ok(cutlog_append_async(fenced, 0, &record, 1, NULL, NULL));
    assert_ok(cutlog_append_async(first, 0, &record, 1, note_thread, &threads[0]));
    assert_ok(cutlog_append_async(second, 1, &record, 1, note_thread, &threads[1]));
    cutlog_close(first);
    assert_int_equal(cutlog_flush(fenced), CUTLOG_CONFLICT);
    assert_ok(cutlog_flush(second));
    assert_true(pthread_equal(threads[0], threads[1]) &&
                !pthread_equal(threads[0], pthread_self()));
    cutlog_close(fenced);

    append(second, 0, text("siblings", "two"));
    cutlog_subscription *all = subscribe(second, (cutlog_query){.topic = "siblings"});
    expect_next(all, "one");
    expect_next(all, "one");
    expect_next(all, "two");
    expect_end(all);
    cutlog_close(second);
}

struct flood {
    cutlog *target;
    int accepted;
    cutlog_status refusal;
};

static void flood_sibling(void *context, cutlog_status status, uint64_t position)
{
    (void)status, (void)position;
    struct flood *flood = context;
    cutlog_record record = text("flood", "sixteen bytes...");
    while (flood->accepted < 1000 &&
           !(flood->refusal = cutlog_append_async(flood->target, 0, &record, 1, NULL, NULL)))
        flood->accepted++;
}

TEST(a_callback_cannot_overfill_a_sibling)
{
    cutlog *log = connect_with(NULL);
    struct flood flood = {0};
    assert_ok(cutlog_open_sibling(log, &(cutlog_options){.window_bytes = 1024}, &flood.target));
    cutlog_record record = text("flood", "");
    assert_ok(cutlog_append_async(log, 0, &record, 1, flood_sibling, &flood));
    cutlog_close(log);
    assert_int_equal(flood.refusal, CUTLOG_UNAVAILABLE);
    assert_in_range(flood.accepted, 1, 1024 / 16);
    assert_ok(cutlog_flush(flood.target));
    cutlog_close(flood.target);
}

RUN_TESTS(cmocka_unit_test(a_callback_cannot_overfill_a_sibling),
          cmocka_unit_test(siblings_share_a_thread_but_not_their_failures_and_close_in_any_order),
          cmocka_unit_test(the_times_that_a_producer_gives_are_ignored),
          cmocka_unit_test(closing_completes_every_accepted_append),
          cmocka_unit_test(a_program_that_seldom_polls_still_gets_its_records),
          cmocka_unit_test(an_append_that_spans_topics_is_adjacent_and_read_by_position),
          cmocka_unit_test(a_follower_waits_and_times_select),
          cmocka_unit_test(pipelined_appends_keep_their_order_across_shards),
          cmocka_unit_test(threads_share_a_client),
          cmocka_unit_test(a_forked_child_opens_its_own_client),
          cmocka_unit_test(a_callback_that_would_deadlock_is_refused),
          cmocka_unit_test(the_limits_are_exact_and_a_refusal_stores_nothing),
          cmocka_unit_test(a_trimmed_topic_is_an_error_to_its_readers_and_a_gap_to_the_rest))
