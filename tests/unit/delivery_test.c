/* How a batch is cut into messages for a reader. */
#include "storage_server/delivery.h"
#include "tests/unit/test.h"

TEST(a_batch_of_many_sections_goes_in_small_messages_and_is_walked_once)
{
    enum { FIRST = 100, SECTIONS = 1000, SECTIONS_MAX = 64 };
    struct batch_builder builder = {0};
    for (int i = 0; i < SECTIONS; i++)
        batch_add(&builder, &(struct record){i % 2 ? "a" : "b"}, batch_last_topic(&builder));
    struct slice batch = batch_finish(&builder, 1, 1);
    struct batch_rest rest = {batch_sections(batch), {FIRST}};
    static const struct trims trims;
    struct query query = {{FIRST, FIRST + SECTIONS}, .topic = ""};

    while (query.range.first < query.range.end) {
        struct delivery delivery = {&query, &trims, query.range.end, SECTIONS_MAX};
        delivery_add_batch(&delivery, &rest);
        assert_in_range(delivery.places.count, 1, SECTIONS_MAX);
        vector_each (place, &delivery.places)
            assert_int_equal(place->position, query.range.first++);
        assert_int_equal(delivery.end, query.range.first);
        assert_int_equal(rest.place.position, delivery.end);
        delivery_free(&delivery);
    }
    assert_int_equal(rest.sections.size, 0);
    slice_release(&batch);
}

RUN_TESTS(cmocka_unit_test(a_batch_of_many_sections_goes_in_small_messages_and_is_walked_once))
