/* The cut benchmark's checks can fail, and its clock runs from when a count was due. */
#include "cli/bench/ledger.h"
#include "tests/unit/test.h"

enum { SHARD = 5, SEGMENT = 9, RECORDS_A_TICK = 10 };

static struct schedule schedule;

/* One segment, with nothing ordered. */
static struct ledger start(uint64_t tick)
{
    struct ledger ledger;
    ledger_init(&ledger, SHARD, 1, 1);
    ledger.segments.items[0] = (struct ledger_segment){.id = SEGMENT};
    memset(&schedule, 0, sizeof schedule);
    schedule_init(&schedule, &(struct cuts_setup){.interval = MILLISECOND, .duration = SECOND},
                  RECORDS_A_TICK * 1000);
    schedule.start = 0;
    schedule.tick = tick;
    return ledger;
}

static struct run run_at(uint64_t position, uint64_t index, uint32_t count)
{
    return (struct run){index, position, SEGMENT, index, 0, count, SHARD};
}

static bool take(struct ledger *ledger, struct run run, uint64_t head)
{
    struct error error;
    struct msg_ordered ordered = {
        .tail = 1000, .heads = {&(struct shard_offset){head, SHARD}, 1}, .runs = {&run, 1}};
    return ledger_take(ledger, &ordered, &schedule, schedule.tick * MILLISECOND, &error);
}

TEST(a_run_that_is_wrong_in_any_way_is_noticed)
{
    struct run good = run_at(111, 10, 20),
               runs[] = {good, good, good, good, good, good, good, good, good};
    runs[1].offset++;
    runs[2].index = 20;
    runs[3].segment++;
    runs[4].shard++;
    runs[5].position = 110; /* Taken by the run before. */
    runs[6].position = 990; /* It would pass the tail. */
    runs[7].count = 15;     /* No report said so. */
    runs[8].count = 30;     /* None has yet. */
    for (size_t i = 0; i < LENGTH(runs); i++) {
        struct ledger ledger = start(3);
        assert_true(take(&ledger, run_at(101, 0, 10), 10));
        assert_int_equal(take(&ledger, runs[i], 10 + runs[i].count), i == 0);

        ledger_free(&ledger);
    }
    struct ledger ledger = start(3);
    assert_false(take(&ledger, run_at(1, 0, 10), 20));
    ledger_free(&ledger);
}

TEST(two_ledgers_cover_the_log_only_if_their_runs_interlock)
{
    for (uint64_t position = 10; position <= 12; position++) {
        struct ledger one = start(2), other = start(2);
        assert_true(take(&one, run_at(1, 0, 10), 10) && take(&one, run_at(21, 10, 10), 20));
        assert_true(take(&other, run_at(position, 0, 10), 10));
        assert_int_equal(one.cover + other.cover == ledger_cover(1, 31), position == 11);
        ledger_free(&one);
        ledger_free(&other);
    }
}

TEST(a_stall_counts_against_every_count_that_came_due_in_it)
{
    struct ledger ledger = start(51);
    assert_true(take(&ledger, run_at(1, 0, 510), 510));
    assert_int_equal(schedule.latencies.total, 50);
    assert_in_range(histogram_quantile(&schedule.latencies, 0.5), 24 * MILLISECOND,
                    25 * MILLISECOND);
    assert_in_range(histogram_quantile(&schedule.latencies, 1), 49 * MILLISECOND, 50 * MILLISECOND);
    ledger_free(&ledger);
}

RUN_TESTS(cmocka_unit_test(a_run_that_is_wrong_in_any_way_is_noticed),
          cmocka_unit_test(two_ledgers_cover_the_log_only_if_their_runs_interlock),
          cmocka_unit_test(a_stall_counts_against_every_count_that_came_due_in_it))
