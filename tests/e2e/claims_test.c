/* Claims, holds and named consumers through the shared library. test_claims.py runs it. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/e2e/library.h"

enum { RACERS = 20 };

static const char *const topics[] = {"ledger", "books/"};

static cutlog_status take(cutlog *log, const char *name, uint64_t expected,
                          cutlog_claim_state *state)
{
    return cutlog_claim(log, &(cutlog_claim_change){name, expected, topics, 2}, 1, state);
}

static cutlog_status try_append(cutlog *log, const char *topic)
{
    cutlog_record record = text(topic, "entry");
    return cutlog_append(log, CUTLOG_ANY_SHARD, &record, 1, NULL);
}

TEST(a_takeover_fences_the_old_holder_and_disturbs_nobody_else)
{
    cutlog *log = connect_with(NULL);
    cutlog_claim_state first, second, seen;
    assert_ok(take(log, "writer", 0, &first));
    cutlog *old = connect_with(&(cutlog_options){.claim = "writer", .claim_epoch = first.epoch});
    append(old, 0, text("ledger", "one"));
    uint64_t last = append(old, 1, text("books/2", "two"));
    assert_ok(cutlog_check_claim(log, "writer", first.epoch, NULL));

    assert_ok(take(log, "writer", first.epoch, &second));
    assert_int_equal(second.tail, last);
    assert_int_equal(try_append(old, "ledger"), CUTLOG_CONFLICT);
    assert_non_null(strstr(cutlog_error(), "\"writer\""));
    assert_int_equal(cutlog_check_claim(log, "writer", first.epoch, &seen), CUTLOG_CONFLICT);
    assert_int_equal(seen.epoch, second.epoch);
    assert_int_equal(append(log, 1, text("other", "three")), last + 1);

    cutlog *new = connect_with(&(cutlog_options){.claim = "writer", .claim_epoch = second.epoch});
    assert_int_equal(append(new, 1, text("ledger", "four")), last + 2);
    assert_ok(
        cutlog_claim(log, &(cutlog_claim_change){"writer", second.epoch, .retire = true}, 1, NULL));
    assert_int_equal(try_append(new, "ledger"), CUTLOG_CONFLICT);
    cutlog_close(new);
    cutlog_close(old);
    cutlog_close(log);
}

TEST(a_claim_allows_only_its_topics)
{
    cutlog *log = connect_with(NULL);
    cutlog_claim_state taken;
    assert_ok(take(log, "narrow", 0, &taken));
    cutlog *holder = connect_with(&(cutlog_options){.claim = "narrow", .claim_epoch = taken.epoch});
    assert_int_equal(try_append(holder, "ledgers"), CUTLOG_INVALID);
    assert_non_null(strstr(cutlog_error(), "does not allow the topic \"ledgers\""));
    assert_int_equal(append(holder, 0, text("books/a", "")), taken.tail + 1);

    assert_int_equal(take(log, "$consumer/x", 0, NULL), CUTLOG_INVALID);
    assert_int_equal(take(log, "", 0, NULL), CUTLOG_INVALID);
    cutlog *unfenced;
    assert_int_equal(cutlog_open(NULL, &(cutlog_options){.claim_epoch = 1}, &unfenced),
                     CUTLOG_INVALID);
    assert_int_equal(cutlog_claim(log, &(cutlog_claim_change){"x"}, 0, NULL), CUTLOG_INVALID);
    cutlog_close(holder);
    cutlog_close(log);
}

static void *race(void *result)
{
    cutlog *log;
    cutlog_status *status = result;
    *status = cutlog_open(NULL, NULL, &log);
    if (*status == CUTLOG_OK)
        *status = take(log, "prize", 0, NULL);
    cutlog_close(log);
    return NULL;
}

TEST(one_of_twenty_racers_wins)
{
    pthread_t threads[RACERS];
    cutlog_status results[RACERS];
    int wins = 0, losses = 0;
    for (int i = 0; i < RACERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, race, &results[i]), 0);
    for (int i = 0; i < RACERS; i++) {
        pthread_join(threads[i], NULL);
        wins += results[i] == CUTLOG_OK;
        losses += results[i] == CUTLOG_CONFLICT;
    }
    assert_int_equal(wins, 1);
    assert_int_equal(losses, RACERS - 1);
}

TEST(a_hold_is_listed_and_stops_a_trim)
{
    cutlog *log = connect_with(NULL);
    uint64_t position = append(log, 0, text("held", "kept"));
    assert_ok(cutlog_hold(log, "audit", "held", position));
    assert_int_equal(cutlog_trim(log, "held", position + 1), CUTLOG_CONFLICT);
    assert_non_null(strstr(cutlog_error(), "the hold \"audit\""));

    cutlog_bookmark *bookmarks;
    size_t count;
    assert_ok(cutlog_bookmarks(log, &bookmarks, &count));
    assert_int_equal(count, 1);
    assert_string_equal(bookmarks[0].topic, "held");
    assert_true(bookmarks[0].holds && bookmarks[0].position == position);
    free(bookmarks);

    assert_ok(cutlog_release_hold(log, "audit"));
    assert_ok(cutlog_trim(log, "held", position + 1));
    assert_int_equal(cutlog_hold(log, "audit", "held", position), CUTLOG_TRIMMED);
    cutlog_close(log);
}

TEST(a_standby_goes_on_from_the_last_commit)
{
    cutlog *log = connect_with(NULL);
    cutlog_query query = {.topic = "jobs", .consumer = "worker", .follow = true};
    cutlog_record record;
    uint64_t first = append(log, 0, text("jobs", "one"));
    append(log, 1, text("jobs", "two"));
    cutlog_subscription *active = subscribe(log, query), *standby = subscribe(log, query);
    assert_true(cutlog_is_active(active) && !cutlog_is_active(standby));
    assert_int_equal(cutlog_next(standby, &record, 0), CUTLOG_TIMEOUT);
    expect_next(active, "one");
    assert_ok(cutlog_commit(active));
    expect_next(active, "two");
    cutlog_unsubscribe(active);

    expect_next(standby, "two");
    assert_ok(cutlog_seek_consumer(log, "worker", first));
    assert_int_equal(cutlog_commit(standby), CUTLOG_CONFLICT);
    assert_int_equal(cutlog_next(standby, &record, -1), CUTLOG_CONFLICT);
    cutlog_unsubscribe(standby);

    active = subscribe(log, query);
    expect_next(active, "one");
    cutlog_unsubscribe(active);
    query.topic = "other";
    assert_int_equal(cutlog_subscribe(log, &query, &active), CUTLOG_INVALID);
    assert_ok(cutlog_delete_consumer(log, "worker"));
    cutlog_close(log);
}

RUN_TESTS(cmocka_unit_test(a_takeover_fences_the_old_holder_and_disturbs_nobody_else),
          cmocka_unit_test(a_claim_allows_only_its_topics),
          cmocka_unit_test(one_of_twenty_racers_wins),
          cmocka_unit_test(a_hold_is_listed_and_stops_a_trim),
          cmocka_unit_test(a_standby_goes_on_from_the_last_commit))
