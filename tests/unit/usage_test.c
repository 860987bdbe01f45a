#include <stdio.h>

#include "storage_server/usage.h"
#include "tests/unit/test.h"

static void trim(struct trims *trims, const char *topic, uint64_t before)
{
    assert_true(trims_raise(trims, topic, (struct trim_point){before, 1}));
}

TEST(a_file_goes_once_each_topic_in_it_is_trimmed)
{
    struct usage usage = {0};
    struct trims trims = {0};
    struct file_use held;
    usage_note(&usage, "keep", (struct file_use){1, 2, 1});
    usage_note(&usage, "bench", (struct file_use){20, 30, 2});
    usage_note(&usage, "bench", (struct file_use){2, 10, 1});
    usage_note(&usage, "bench", (struct file_use){10, 20, 2});

    trim(&trims, "bench", 29);
    assert_false(usage_release(&usage, &trims, 1, 2, &held));
    trim(&trims, "bench", 30);
    assert_false(usage_release(&usage, &trims, 1, 1, &held));
    assert_true(usage_release(&usage, &trims, 1, 2, &held));
    assert_int_equal(held.first, 10);
    assert_int_equal(held.end, 30);
    trim(&trims, "", 2);
    assert_true(usage_release(&usage, &trims, 1, 1, &held));
    usage_free(&usage);
    trims_free(&trims);
}

TEST(a_file_with_too_many_topics_to_name_waits_for_the_whole_log)
{
    struct usage usage = {0};
    struct trims trims = {0};
    struct file_use held;
    for (uint64_t position = 1; position <= 1000; position++) {
        char topic[16];
        snprintf(topic, sizeof topic, "t%d", (int)position);
        usage_note(&usage, topic, (struct file_use){position, position + 1, 1});
        if (position < 1000)
            trim(&trims, topic, 1001);
    }
    assert_int_equal(usage.uses.count, 1);
    trim(&trims, "", 1000);
    assert_false(usage_release(&usage, &trims, 1, 1, &held));
    trim(&trims, "", 1001);
    assert_true(usage_release(&usage, &trims, 1, 1, &held));
    usage_free(&usage);
    trims_free(&trims);
}

RUN_TESTS(cmocka_unit_test(a_file_goes_once_each_topic_in_it_is_trimmed),
          cmocka_unit_test(a_file_with_too_many_topics_to_name_waits_for_the_whole_log))
