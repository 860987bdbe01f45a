/* test_policies.py freezes every server of the shard, and then closes our standard input. */
#include <stdio.h>

#include "tests/e2e/library.h"

TEST(appends_go_on_after_one_whose_outcome_is_unknown)
{
    cutlog *log = connect_with(&(cutlog_options){.timeout_ms = 3000});
    cutlog_record record = text("t", "record");
    append(log, 0, record);
    puts("appended");
    fflush(stdout);
    assert_int_equal(getchar(), EOF);

    assert_int_not_equal(cutlog_append(log, 0, &record, 1, NULL), CUTLOG_INVALID);
    assert_in_range(append(log, 0, record), 2, 3);
    cutlog_close(log);
}

RUN_TESTS(cmocka_unit_test(appends_go_on_after_one_whose_outcome_is_unknown))
