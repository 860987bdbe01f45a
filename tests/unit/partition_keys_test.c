/* The partition server's own structures, each against a plain model, and the event store's parsers.
 */
#include "base/random.h"
#include "client/event_calls.h"
#include "consumers/partition/coverage.h"
#include "consumers/partition/view.h"
#include "tests/sim/fake_kv.h"
#include "tests/unit/test.h"

static const char *const bounds[] = {"", "a", "a b", "ab", "b", "c", "é", ""};
enum { PIECES = LENGTH(bounds) - 1 };

static struct key_range some_range(struct random *random, size_t *first, size_t *end)
{
    *first = random_below(random, PIECES);
    *end = *first + 1 + random_below(random, PIECES - *first);
    return key_range_of(TABLE_EVENTS, (struct name_range){bounds[*first], bounds[*end]});
}

TEST(coverage_is_a_value_for_each_piece)
{
    struct random random = {1};
    struct coverage coverage = {0};
    uint64_t model[PIECES] = {0};
    for (int step = 0; step < 2000; step++) {
        size_t first, end;
        struct key_range range = some_range(&random, &first, &end);
        uint64_t value = random_below(&random, 4), lowest = UINT64_MAX, highest = 0;
        coverage_set(&coverage, &range, value);
        for (; first < end; first++)
            model[first] = value;
        byte_vector saved = {0};
        coverage_encode(&coverage, &saved);
        coverage_free(&coverage);
        coverage_decode(&coverage, slice_of(&saved));
        vector_free(&saved);
        for (range = some_range(&random, &first, &end); first < end; first++) {
            lowest = MIN(lowest, model[first]);
            highest = MAX(highest, model[first]);
        }
        assert_int_equal(coverage_lowest(&coverage, &range), lowest);
        assert_int_equal(coverage_highest(&coverage, &range), highest);
        assert_in_range(coverage.steps.count, 0, PIECES + 1);
    }
    coverage_free(&coverage);
}

enum { KEYS = 40, IN_FLIGHT = 5 };

static void check_view(struct store_view *view, const uint8_t *model, struct random *random)
{
    struct slice value;
    struct walk walk;
    uint8_t key = (uint8_t)random_below(random, KEYS);
    assert_int_equal(view_get(view, slice_borrow(&key, 1), &value) ? *value.data : 0, model[key]);
    if (random_below(random, 4) > 0)
        return;
    bool more = walk_from(&walk, view, slice_borrow(&key, 1), 0, false);
    for (int next = key; next < KEYS; next++) {
        if (!model[next])
            continue;
        assert_true(more && *walk.key.data == next && *walk.value.data == model[next]);
        more = walk_on(&walk);
    }
    assert_false(more);
}

TEST(a_view_shows_the_store_and_the_writes_in_flight_as_one)
{
    struct random random = {2};
    struct fake_kv store;
    struct error error;
    struct overlay *overlay = overlay_create(3);
    uint8_t model[KEYS] = {0};
    writes flights[IN_FLIGHT] = {0}, copy = {0};
    fake_kv_init(&store);
    for (uint64_t flight = IN_FLIGHT; flight < 3000; flight++) {
        writes *pending = &flights[flight % IN_FLIGHT];
        writes_stage(pending, &store.kv);
        assert_true(store.kv.commit(&store.kv, &error));
        overlay_forget(overlay, flight - IN_FLIGHT, random_below(&random, 4000));
        for (int i = 0; i < 3; i++) {
            uint8_t key = (uint8_t)random_below(&random, MIN(flight / 8 + 1, KEYS));
            model[key] = (uint8_t)(1 + random_below(&random, 255));
            write_pair(pending, slice_borrow(&key, 1), slice_borrow(&model[key], 1));
        }
        append_bytes(&copy, pending->items, pending->count);
        overlay_add(overlay, flight, &copy);
        struct store_view view = view_open(&store.kv, overlay);
        check_view(&view, model, &random);
        assert_true(view_close(&view, &error));
    }
    for (size_t i = 0; i < IN_FLIGHT; i++)
        vector_free(&flights[i]);
    vector_free(&copy);
    overlay_destroy(overlay);
    fake_kv_free(&store);
}

TEST(a_query_keeps_the_names_at_its_very_end)
{
    byte_vector query = {0};
    put_query(&query, (cutlog_event_query){&(cutlog_item){.tags = (const char *[]){"x"}, 1}, 1});
    assert_true(query_matches(slice_of(&query), &(struct event){"T", {"y", "x"}, 2}));
    assert_false(query_matches(slice_of(&query), &(struct event){"T", {"y"}, 1}));
    vector_free(&query);
}

TEST(an_event_comes_back_from_its_record_whatever_its_type_and_data)
{
    struct event event = {"7, 8 9", {"a", "b"}, 2, slice_borrow("1,2\t3", 5)}, back;
    struct event_stamp stamp = {UINT64_MAX, {1, 20}}, stamp_back;
    byte_vector scratch = {0};
    char type[NAME_BYTES_MAX + 1];
    struct record record = event_to_record("events/s", &event, &stamp, &scratch);
    assert_true(event_from_record(&record, &back, &stamp_back, type));
    assert_string_equal(back.type, event.type);
    assert_int_equal(key_compare(back.data, event.data), 0);
    assert_memory_equal(&stamp_back, &stamp, 3 * sizeof(uint64_t));
    vector_free(&scratch);
}

RUN_TESTS(cmocka_unit_test(coverage_is_a_value_for_each_piece),
          cmocka_unit_test(a_view_shows_the_store_and_the_writes_in_flight_as_one),
          cmocka_unit_test(a_query_keeps_the_names_at_its_very_end),
          cmocka_unit_test(an_event_comes_back_from_its_record_whatever_its_type_and_data))
