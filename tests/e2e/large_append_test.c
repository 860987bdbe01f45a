/* For a cluster of one: under the sanitizers, a node is so long over this that others would take
 * it for dead. */
#include <stdlib.h>

#include "tests/e2e/library.h"

TEST(an_append_of_a_million_sections_can_be_read)
{
    enum { COUNT = 1000000 };
    cutlog_record *records = calloc(COUNT, sizeof *records);
    for (int i = 0; i < COUNT; i++)
        records[i] = text(i % 2 ? "a" : "b", "four");
    cutlog *log = connect_with(NULL);
    uint64_t first;
    assert_ok(cutlog_append(log, 0, records, COUNT, &first));
    free(records);
    cutlog_subscription *subscription = subscribe(log, (cutlog_query){.from = first});
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(expect_next(subscription, "four").position, first + i);
    expect_end(subscription);
    cutlog_close(log);
}

RUN_TESTS(cmocka_unit_test(an_append_of_a_million_sections_can_be_read))
