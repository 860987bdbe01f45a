#include "base/clock.h"
#include "base/macros.h"
#include "cli/bench/histogram.h"
#include "cli/units.h"
#include "tests/unit/test.h"

#define NOW (1900000000 * (int64_t)SECOND)

TEST(times_are_read_as_people_write_them)
{
    const char *const cases[][2] = {
        {"2030-01-31", "2030-01-31T00:00:00.000000000Z"},
        {"2028-02-29", "2028-02-29T00:00:00.000000000Z"},
        {"2030-01-31T09:15:30Z", "2030-01-31T09:15:30.000000000Z"},
        {"2030-01-31t09:15:30.25z", "2030-01-31T09:15:30.250000000Z"},
        {"2030-01-31 09:15", "2030-01-31T09:15:00.000000000Z"},
        {"2030-01-31T09:15:30.123456789123+05:30", "2030-01-31T03:45:30.123456789Z"},
        {"2030-01-31 23:00:00 -0200", "2030-02-01T01:00:00.000000000Z"},
        {"10m", "2030-03-17T17:36:40.000000000Z"},
        {"1H30m", "2030-03-17T16:16:40.000000000Z"},
        {"1.5d", "2030-03-16T05:46:40.000000000Z"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        int64_t time;
        assert_true(parse_time(cases[i][0], NOW, &time));
        assert_string_equal(format_time(time).text, cases[i][1]);
    }
}

TEST(ranges_are_read_and_quantities_written)
{
    uint64_t first, last, duration;
    assert_true(parse_range("20-29", &first, &last) && first == 20 && last == 29);
    assert_true(parse_range("17", &first, &last) && first == 17 && last == 17);
    assert_false(parse_range("5-", &first, &last) || parse_range("1-2-3", &first, &last));
    assert_string_equal(format_bytes(512).text, "512 B");
    assert_string_equal(format_bytes(3 << 29).text, "1.5 GiB");
    for (uint64_t milliseconds = 1; milliseconds < INT64_MAX / SECOND;
         milliseconds = milliseconds * 7 + 3) {
        assert_true(parse_duration(format_milliseconds(milliseconds).text, &duration));
        assert_int_equal(duration, milliseconds * MILLISECOND);
    }
}

TEST(an_ambiguous_or_impossible_time_is_refused)
{
    const char *const cases[] = {"",
                                 "10",
                                 "01/02/2030",
                                 "01-02-03",
                                 "2030-02-30",
                                 "2030-13-01",
                                 "2030-01-31T25:00",
                                 "2030-01-31T",
                                 "2030-01-31x",
                                 "-5m",
                                 "5 months",
                                 "1e3s",
                                 "99999999w"};
    int64_t time;
    for (size_t i = 0; i < LENGTH(cases); i++)
        if (parse_time(cases[i], NOW, &time))
            fail_msg("\"%s\" was accepted", cases[i]);
}

TEST(sizes_and_numbers)
{
    uint64_t value;
    assert_true(parse_bytes("4k", &value) && value == 4096);
    assert_true(parse_bytes("1.5 GiB", &value) && value == 3ULL << 29);
    assert_true(parse_bytes("0", &value) && value == 0);
    assert_false(parse_bytes("4X", &value) || parse_bytes("-1", &value) ||
                 parse_bytes("0x10", &value));
    assert_true(parse_number("010", &value) && value == 10);
    assert_false(parse_number("", &value) || parse_number("-1", &value) ||
                 parse_number("18446744073709551616", &value));
}

TEST(quantiles_are_within_a_percent)
{
    static struct histogram histogram;
    assert_int_equal(histogram_quantile(&histogram, 0.5), 0);
    for (uint64_t value = 1; value <= 100000; value++)
        histogram_add(&histogram, value * 1000, 1);
    assert_in_range(histogram_quantile(&histogram, 0.5), 50000000, 50500000);
    assert_in_range(histogram_quantile(&histogram, 0.99), 99000000, 99990000);
}

TEST(min_and_max_evaluate_each_argument_once)
{
    int calls = 0;
    assert_int_equal(MAX(0, MIN(++calls, 5)), 1);
    assert_int_equal(calls, 1);
}

RUN_TESTS(cmocka_unit_test(times_are_read_as_people_write_them),
          cmocka_unit_test(ranges_are_read_and_quantities_written),
          cmocka_unit_test(an_ambiguous_or_impossible_time_is_refused),
          cmocka_unit_test(sizes_and_numbers), cmocka_unit_test(quantiles_are_within_a_percent),
          cmocka_unit_test(min_and_max_evaluate_each_argument_once))
