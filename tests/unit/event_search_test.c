/* How much work the event store's searches take. The simulator checks what they find. */
#include <stdio.h>

#include "client/event_calls.h"
#include "consumers/tables/event_search.h"
#include "consumers/tables/event_store.h"
#include "tests/sim/fake_kv.h"
#include "tests/unit/test.h"

enum { EVENTS = 2000 };

static char own_tags[EVENTS][8];

struct rig {
    struct fake_kv store;
    struct store_view view;
    struct table_call call;
    byte_vector answer, query;
};

/* Each event has a tag of its own, and "odd" or "even". */
static void set_up(struct rig *rig)
{
    static const uint8_t data[500];
    writes pending = {0};
    byte_vector scratch = {0};
    *rig =
        (struct rig){.call = {&rig->view, "s", .answer_bytes = 512 * KIB, .answer = &rig->answer}};
    fake_kv_init(&rig->store);
    key_begin(&rig->call.key, TABLE_EVENTS, "s");
    for (unsigned i = 0; i < EVENTS; i++) {
        snprintf(own_tags[i], sizeof own_tags[i], "%u", i);
        struct event event = {
            "T", {own_tags[i], i % 2 ? "even" : "odd"}, 2, slice_borrow(data, sizeof data)};
        struct record record = event_to_record(
            "events/s", &event, &(struct event_stamp){i + 1, {1, i / 2 + 1}}, &scratch);
        event_store.apply(&pending, &rig->call.key, &record, i + 1);
    }
    writes_stage(&pending, &rig->store.kv);
    assert_true(rig->store.kv.commit(&rig->store.kv, &rig->call.error));
    rig->view = view_open(&rig->store.kv, NULL);
    vector_free(&pending);
    vector_free(&scratch);
}

static void add_item(struct rig *rig, const char *const *tags, size_t count)
{
    put_query(&rig->query, (cutlog_event_query){&(cutlog_item){.tags = tags, count}, 1});
}

static void tear_down(struct rig *rig)
{
    assert_true(view_close(&rig->view, &rig->call.error));
    fake_kv_free(&rig->store);
    vector_free(&rig->answer);
    vector_free(&rig->query);
}

TEST(a_query_of_many_items_fills_its_pages)
{
    struct rig rig;
    struct event_page page;
    set_up(&rig);
    for (size_t i = 0; i < EVENTS; i++)
        add_item(&rig, (const char *[]){own_tags[i]}, 1);
    search_events(&rig.call,
                  (struct event_search){1, UINT64_MAX, 0, UINT64_MAX, false, slice_of(&rig.query)});
    memcpy(&page, rig.answer.items, sizeof page);
    assert_in_range(page.resume, 900, 1100);
    tear_down(&rig);
}

TEST(a_condition_that_needs_too_many_looks_is_refused)
{
    struct rig rig;
    uint64_t number;
    set_up(&rig);
    for (size_t i = 0; i <= CONDITION_EVENTS_MAX / (EVENTS / 2); i++)
        add_item(&rig, (const char *[]){"odd", "even"}, 2);
    assert_false(find_any_event(&rig.call, slice_of(&rig.query), 0, EVENTS, &number));
    assert_contains(rig.call.error.message, "limit of 1000000 events");
    assert_true(find_any_event(&rig.call, slice_of(&rig.query), EVENTS - 10, EVENTS, &number));
    assert_int_equal(number, 0);
    tear_down(&rig);
}

RUN_TESTS(cmocka_unit_test(a_query_of_many_items_fills_its_pages),
          cmocka_unit_test(a_condition_that_needs_too_many_looks_is_refused))
