/* The catalogue's rules for extents, drops, snapshots and retention. */
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/random.h"
#include "ordering/archive_excerpt.h"
#include "ordering/commands.h"
#include "ordering/snapshot.h"
#include "tests/unit/test.h"

struct rig {
    struct catalogue catalogue;
    uint64_t slot;
    struct error error;
};

static void set_up(struct rig *rig)
{
    struct layout layout = {1, 1, POLICY_MASK, 1, 3};
    for (int node = 0; node < 6; node++)
        layout_add_node(&layout, "", "", "", ROLE_STORAGE | ROLE_ORDERING);
    layout_add_shard(&layout, (uint32_t[]){0, 1, 2});
    *rig = (struct rig){.slot = 1};
    catalogue_init(&rig->catalogue, &layout);
    layout_free(&layout);
    rig->catalogue.tail = 1000;
}

static bool commit(struct rig *rig, const struct message *command)
{
    struct msg_answer answer;
    return catalogue_apply(&rig->catalogue, ++rig->slot, command, &answer, &rig->error);
}

static bool drop(struct rig *rig, const char *topic, struct range range)
{
    return commit(rig, MESSAGE(MSG_TOPIC, .topic = {0, TOPIC_DROP, topic, .ranges = {&range, 1}}));
}

/* Returns its id, or 0 if it is refused. */
static uint64_t assign(struct rig *rig, enum task_kind kind, struct range range, struct code code)
{
    const struct extent_facts *source = archive_extent_at(&rig->catalogue.archive, range.first);
    struct task task = {0, source ? source->id : 0, range, code,
                        0, (uint8_t)kind,           0,     {0, 1, 2, 3, 4, 5}};
    return commit(rig, MESSAGE(MSG_ASSIGN, .assign = {{&task, 1}})) ? rig->slot : 0;
}

static bool end_task(struct rig *rig, uint64_t task, struct range range, uint64_t size)
{
    struct extent_facts made = {.range = range, .size = size};
    return commit(rig, MESSAGE(MSG_TASK_END, .task_end = {task, {&made, 1}, ""}));
}

static void pack(struct rig *rig, enum task_kind kind, struct range range, uint64_t size)
{
    assert_true(end_task(rig, assign(rig, kind, range, code_of_copies(3)), range, size));
}

TEST(the_hot_log_is_released_only_below_the_first_gap)
{
    struct rig rig;
    set_up(&rig);
    uint64_t first = assign(&rig, TASK_ARCHIVE, (struct range){1, 100}, code_of_copies(3));
    assert_false(assign(&rig, TASK_ARCHIVE, (struct range){99, 200}, code_of_copies(3)));
    assert_false(assign(&rig, TASK_ARCHIVE, (struct range){100, 200}, code_of_copies(2)));
    assert_false(assign(&rig, TASK_ARCHIVE, (struct range){100, 1002}, code_of_copies(3)));
    pack(&rig, TASK_ARCHIVE, (struct range){100, 200}, 5);
    assert_int_equal(rig.catalogue.archive.facts.end, 1);
    assert_true(end_task(&rig, first, (struct range){1, 60}, 5));
    assert_int_equal(rig.catalogue.archive.facts.end, 60);
    pack(&rig, TASK_ARCHIVE, (struct range){60, 100}, 0);
    assert_int_equal(rig.catalogue.archive.facts.end, 200);
    assert_true(layout_needs_node(&rig.catalogue.layout, 2));
    catalogue_free(&rig.catalogue);
}

TEST(an_outcome_counts_once_whichever_replies_are_lost)
{
    struct rig rig;
    struct range range = {1, 100};
    set_up(&rig);
    pack(&rig, TASK_ARCHIVE, range, 5);
    uint64_t abandoned = assign(&rig, TASK_CODE, range, (struct code){4, 2});
    assert_true(commit(&rig, MESSAGE(MSG_TASK_END, .task_end = {abandoned, .trouble = "down"})));
    assert_false(end_task(&rig, abandoned, range, 5));
    assert_int_equal(archive_extent_at(&rig.catalogue.archive, 1)->code.data, 1);

    uint64_t coded = assign(&rig, TASK_CODE, range, (struct code){4, 2});
    assert_true(end_task(&rig, coded, range, 5));
    assert_false(end_task(&rig, coded, range, 5));
    assert_false(commit(&rig, MESSAGE(MSG_TASK_END, .task_end = {coded, .trouble = "late"})));
    assert_int_equal(archive_extent_at(&rig.catalogue.archive, 1)->id, coded);
    catalogue_free(&rig.catalogue);
}

/* As a storage server's copy does. */
static void sync_copy(struct catalogue *copy, const struct catalogue *original)
{
    struct archive_excerpt excerpt = {0};
    struct message news = archive_changes(&excerpt, original, copy->version, 0);
    archive_import(&copy->archive, &copy->trims, &news.archive);
    archive_excerpt_free(&excerpt);
    copy->version = original->version;
}

TEST(a_drop_is_forgotten_only_when_no_extent_has_its_records)
{
    struct rig rig;
    struct catalogue copy = {.archive.facts.end = 1};
    set_up(&rig);
    pack(&rig, TASK_ARCHIVE, (struct range){1, 100}, 5);
    uint64_t earlier = assign(&rig, TASK_ARCHIVE, (struct range){100, 200}, code_of_copies(3));
    assert_true(drop(&rig, "a", (struct range){90, 110}));
    assert_true(end_task(&rig, earlier, (struct range){100, 200}, 5));
    pack(&rig, TASK_REWRITE, (struct range){1, 100}, 5);
    sync_copy(&copy, &rig.catalogue);
    assert_int_equal(copy.trims.drops.ranges.count, 1);

    pack(&rig, TASK_REWRITE, (struct range){100, 200}, 0);
    sync_copy(&copy, &rig.catalogue);
    assert_int_equal(copy.trims.drops.ranges.count + rig.catalogue.trims.drops.ranges.count, 0);

    byte_vector snapshot = {0};
    catalogue_snapshot(&rig.catalogue, &snapshot);
    assert_true(catalogue_restore(&copy, slice_borrow(snapshot.items, snapshot.count)));
    assert_int_equal(copy.trims.highest, 110);
    assert_int_equal(copy.archive.facts.end, 200);
    vector_free(&snapshot);
    catalogue_free(&copy);
    catalogue_free(&rig.catalogue);
}

static struct range any_range(struct random *random)
{
    uint64_t first = 1 + random_below(random, 60);
    return (struct range){first, first + 1 + random_below(random, 12)};
}

static bool has(const struct range *ranges, size_t count, uint64_t position)
{
    bool found = false;
    for (size_t i = 0; i < count; i++)
        found |= ranges_overlap(ranges[i], (struct range){position, position + 1});
    return found;
}

TEST(what_is_left_agrees_with_a_count_by_hand)
{
    for (uint64_t seed = 0; seed < 1000; seed++) {
        struct random random = {seed};
        struct trims trims = {0};
        struct range drops[6], pointers[3];
        uint64_t first = 1 + random_below(&random, 70), count = 0;
        trims_raise(&trims, "a", (struct trim_point){first, 1});
        trims.highest = 100;
        for (size_t i = 0; i < LENGTH(drops); i += 2) {
            drops[i] = any_range(&random);
            drops[i + 1] = any_range(&random);
            struct drop fresh[] = {
                {"a", {drops[i]}}, {"b", {any_range(&random)}}, {"a", {drops[i + 1]}}};
            drops_add(&trims.drops, fresh, LENGTH(fresh));
        }
        for (size_t i = 0; i < LENGTH(pointers); i++) {
            streams_add(&trims.streams, "s", "a", pointers[i] = any_range(&random));
            streams_add(&trims.streams, "s", "b", any_range(&random));
        }
        for (uint64_t at = 1; at < 80; at++) {
            bool is_whole = !has(drops, LENGTH(drops), at);
            count += is_whole && (at >= first || has(pointers, LENGTH(pointers), at));
            assert_int_equal(trims_count_kept(&trims, "a", (struct range){1, at + 1}), count);
            assert_int_equal(
                trims_next_left(&trims, "a", (struct range){at, 80}, VIEW_LIVE).first == at,
                is_whole && at >= first);
        }
        assert_int_equal(trims.drops.bytes, trims.drops.ranges.count * drop_weight("a"));
        trims_free(&trims);
    }
}

TEST(a_wide_drop_takes_in_the_narrow_ones)
{
    struct rig rig;
    set_up(&rig);
    for (uint64_t first = 1; first < 900; first += 2)
        assert_true(drop(&rig, "a", (struct range){first, first + 1}));
    assert_true(drop(&rig, "a", (struct range){1, 900}));
    assert_int_equal(rig.catalogue.trims.drops.ranges.count, 1);
    catalogue_free(&rig.catalogue);
}

TEST(trim_points_are_limited_and_a_rule_keeps_its_room)
{
    struct rig rig;
    char topic[NAME_BYTES_MAX];
    set_up(&rig);
    timeline_note(&rig.catalogue.archive.retention, (struct time_mark){100, 501});
    assert_true(commit(&rig, MESSAGE(MSG_TOPIC, .topic = {0, TOPIC_RETAIN, "ruled", .age = 10})));
    for (int width = 250; width > 0; width -= 245)
        do
            snprintf(topic, sizeof topic, "%0*zu", width, rig.catalogue.trims.topics.count);
        while (commit(&rig, MESSAGE(MSG_TRIM, .trim = {topic, 2})));
    assert_contains(rig.error.message, "6 MiB of names");
    assert_false(commit(&rig, MESSAGE(MSG_TOPIC, .topic = {0, TOPIC_RETAIN, "later", .age = 10})));
    assert_true(commit(&rig, MESSAGE(MSG_TICK, .tick = {110})));
    assert_int_equal(trims_first(&rig.catalogue.trims, "ruled"), 501);
    catalogue_free(&rig.catalogue);
}

TEST(the_last_sound_piece_is_not_given_up)
{
    struct rig rig;
    set_up(&rig);
    pack(&rig, TASK_ARCHIVE, (struct range){1, 100}, 5);
    uint64_t extent = archive_extent_at(&rig.catalogue.archive, 1)->id;
    for (uint32_t node = 0; node < 2; node++) {
        assert_true(extents_can_spare(&rig.catalogue, 2, &rig.error));
        assert_true(commit(&rig, MESSAGE(MSG_SURVEY, .survey = {extent, 1, FOUND_DAMAGE, node})));
    }
    assert_false(extents_can_spare(&rig.catalogue, 2, &rig.error));
    catalogue_free(&rig.catalogue);
}

TEST(a_timeline_of_years_is_short_never_early_and_little_late)
{
    enum { CUTS = 500000 };
    struct retention retention = {0};
    struct random random = {1};
    int64_t *times = allocate_zeroed(CUTS + 1, sizeof *times);
    for (uint64_t position = 1; position <= CUTS; position++) {
        uint64_t pause = random_below(&random, MILLISECOND << random_below(&random, 24));
        times[position] = times[position - 1] + (int64_t)pause;
        timeline_note(&retention, (struct time_mark){times[position], position + 1});
    }
    assert_true(times[CUTS] > (int64_t)(SECOND * 86400 * 365 * 3));
    assert_in_range(retention.timeline.count, 1, 1500);
    for (int64_t age = SECOND; age < times[CUTS]; age += age / 7) {
        uint64_t first = timeline_position(&retention, times[CUTS] - age);
        assert_true(times[CUTS] - times[first - 1] >= age);
        assert_true(times[CUTS] - times[first] <= age + age / 32 + (int64_t)(100 * MILLISECOND));
    }
    free(times);
    retention_free(&retention);
}

TEST(retention_waits_for_a_hold_and_a_snapshot_refuses_a_drop)
{
    struct rig rig;
    set_up(&rig);
    timeline_note(&rig.catalogue.archive.retention, (struct time_mark){100, 501});
    assert_true(commit(&rig, MESSAGE(MSG_TOPIC, .topic = {0, TOPIC_RETAIN, "a", .age = 10})));
    assert_true(commit(&rig, MESSAGE(MSG_BOOKMARK, .bookmark = {0, BOOKMARK_HOLD, "h", "a", 300})));
    assert_false(catalogue_has_expired(&rig.catalogue, 109));
    assert_true(commit(&rig, MESSAGE(MSG_TICK, .tick = {110})));
    assert_int_equal(trims_first(&rig.catalogue.trims, "a"), 300);
    assert_false(catalogue_has_expired(&rig.catalogue, 110));
    assert_false(drop(&rig, "a", (struct range){300, 301}));
    assert_contains(rig.error.message, "the hold \"h\"");

    assert_true(commit(&rig, MESSAGE(MSG_TOPIC, .topic = {0, TOPIC_SNAPSHOT, "snapshots/s",
                                                          .sources = {(const char *[]){"b"}, 1}})));
    assert_false(drop(&rig, "b", (struct range){7, 8}));
    assert_contains(rig.error.message, "\"snapshots/s\" keeps it");
    assert_true(drop(&rig, "c", (struct range){7, 8}));
    assert_false(
        commit(&rig, MESSAGE(MSG_TOPIC, .topic = {0, TOPIC_SHRINK, "c", .bytes = 5, .before = 9})));
    catalogue_free(&rig.catalogue);
}

RUN_TESTS(cmocka_unit_test(the_hot_log_is_released_only_below_the_first_gap),
          cmocka_unit_test(an_outcome_counts_once_whichever_replies_are_lost),
          cmocka_unit_test(a_drop_is_forgotten_only_when_no_extent_has_its_records),
          cmocka_unit_test(what_is_left_agrees_with_a_count_by_hand),
          cmocka_unit_test(a_wide_drop_takes_in_the_narrow_ones),
          cmocka_unit_test(trim_points_are_limited_and_a_rule_keeps_its_room),
          cmocka_unit_test(the_last_sound_piece_is_not_given_up),
          cmocka_unit_test(a_timeline_of_years_is_short_never_early_and_little_late),
          cmocka_unit_test(retention_waits_for_a_hold_and_a_snapshot_refuses_a_drop))
