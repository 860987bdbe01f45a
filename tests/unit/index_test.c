#include "base/memory.h"
#include "base/sort.h"
#include "runtime/journal.h"
#include "storage_server/index.h"
#include "tests/sim/fake_kv.h"
#include "tests/unit/test.h"

enum { BATCHES = 200, TOPICS = 400, BATCHES_IN_A_FILE = 50 };

struct batch {
    struct entry entry;
    uint64_t topics[TOPICS];
};

static struct batch batches[BATCHES];

static uint64_t topic_number(uint64_t number)
{
    return random_next(&(struct random){number});
}

/* Some have few topics and some many, and other shards' positions lie between them. */
static void fill(struct kv *kv, struct random *random)
{
    struct error error;
    for (uint32_t i = 0; i < BATCHES; i++) {
        struct batch *batch = &batches[i];
        size_t count = 1 + random_below(random, random_below(random, 2) ? 5 : 3 * TOPIC_BUCKETS);
        for (size_t t = 0; t < count; t++)
            batch->topics[t] = topic_number(random_below(random, TOPICS));
        batch->entry = (struct entry){.run = {.position = 10 * i + 1, .count = 7 + i % 4},
                                      .location = location_at(i / BATCHES_IN_A_FILE, i),
                                      .topic_count = (uint32_t)sort_distinct(batch->topics, count)};
        index_add(kv, &(struct index_group){&(const struct entry *){&batch->entry}, 1}, 1);
    }
    assert_true(kv->commit(kv, &error));
}

static const struct entry *first_by_search(const uint64_t *topic, uint64_t position)
{
    for (const struct batch *batch = batches; batch < batches + BATCHES; batch++)
        for (size_t t = 0; t < batch->entry.topic_count && run_end(&batch->entry.run) > position;
             t++)
            if (!topic || batch->topics[t] == *topic)
                return &batch->entry;
    return NULL;
}

TEST(a_cursor_agrees_with_a_plain_search_going_forward_or_jumping)
{
    struct fake_kv store;
    struct random random = {3};
    struct error error;
    fake_kv_init(&store);
    fill(&store.kv, &random);
    for (uint64_t number = 0; number < 60; number++) {
        uint64_t fingerprint = topic_number(number), position = 1;
        const uint64_t *topic = number > 0 ? &fingerprint : NULL;
        struct index_cursor cursor = index_open(&store.kv, 0, topic);
        for (int step = 0; step < 100; step++) {
            struct entry found;
            const struct entry *expected = first_by_search(topic, position);
            assert_int_equal(index_find(&cursor, position, &found), expected != NULL);
            if (expected)
                assert_memory_equal(&found, expected, sizeof found);
            position = expected && random_below(&random, 4)
                           ? run_end(&found.run)
                           : 1 + random_below(&random, 11 * BATCHES);
        }
        assert_true(index_close(&cursor, &error));
    }
    fake_kv_free(&store);
}

TEST(a_batch_has_few_keys_and_a_purge_removes_just_those_of_its_file)
{
    struct fake_kv store;
    struct error error;
    fake_kv_init(&store);
    fill(&store.kv, &(struct random){4});
    assert_in_range(store.sorted.count, BATCHES, BATCHES * (1 + TOPIC_BUCKETS) / 2);
    for (uint64_t file = 0; file < BATCHES / BATCHES_IN_A_FILE; file++) {
        struct entry found;
        struct index_cursor cursor = index_open(&store.kv, 0, NULL);
        assert_true(index_find(&cursor, 1, &found));
        assert_int_equal(found.location, location_at(file, file * BATCHES_IN_A_FILE));
        assert_true(index_close(&cursor, &error));
        assert_true(index_purge(&store.kv, 0, &(struct file_use){1, UINT64_MAX, file}, &error));
        assert_true(store.kv.commit(&store.kv, &error));
    }
    assert_int_equal(store.sorted.count, 0);
    fake_kv_free(&store);
}

/* Batches of one topic and one file, in groups of random sizes, as another replay might make. */
static void add_in_groups(struct kv *kv, struct random *random, uint32_t shard, size_t first,
                          size_t end)
{
    const struct entry *entries[BATCHES];
    struct error error;
    for (uint32_t i = 0; i < BATCHES; i++) {
        batches[i] = (struct batch){{{.position = 10 * i + 1, .count = 10, .shard = shard},
                                     .location = location_at(1, i),
                                     .topic_count = 1},
                                    {7}};
        entries[i] = &batches[i].entry;
        assert_true(i == 0 || index_can_group(entries[i - 1], entries[i]));
    }
    for (size_t count; first < end; first += count) {
        count = MIN(1 + random_below(random, INDEX_GROUP_MAX), end - first);
        index_add(kv, &(struct index_group){entries + first, count}, 1);
    }
    assert_true(kv->commit(kv, &error));
}

static void expect_batches(struct kv *kv, uint32_t shard, const uint64_t *topic, size_t count,
                           uint64_t stride)
{
    struct error error;
    struct index_cursor cursor = index_open(kv, shard, topic);
    for (uint64_t position = 1; position <= UINT64_C(10) * BATCHES + 1; position += stride) {
        struct entry found;
        size_t expected = (position - 1) / 10;
        assert_int_equal(index_find(&cursor, position, &found), expected < count);
        if (expected < count)
            assert_int_equal(found.location, location_at(1, expected));
    }
    assert_true(index_close(&cursor, &error));
}

static uint64_t half_of_shard_two(void *context, uint32_t shard)
{
    (void)context;
    return shard == 2 ? 10 * (BATCHES / 2) + 1 : shard == 0 ? UINT64_MAX : 0;
}

TEST(groups_that_overlap_hide_nothing_and_can_all_be_removed)
{
    struct random random = {1};
    for (int round = 0; round < 20; round++) {
        struct fake_kv store;
        struct error error;
        fake_kv_init(&store);
        for (uint32_t shard = 0; shard < 6; shard += 2) {
            add_in_groups(&store.kv, &random, shard, 0, BATCHES / 2);
            for (int replay = 0; replay < 3; replay++)
                add_in_groups(&store.kv, &random, shard, BATCHES / 2, BATCHES);
        }
        assert_true(index_cut_back(&store.kv, half_of_shard_two, NULL, &error));
        for (uint32_t shard = 0; shard < 6; shard += 2) {
            size_t count = BATCHES - shard * BATCHES / 4;
            expect_batches(&store.kv, shard, NULL, count, 1 + random_below(&random, 300));
            expect_batches(&store.kv, shard, &(uint64_t){7}, count, 10);
            assert_true(
                index_purge(&store.kv, shard, &(struct file_use){1, UINT64_MAX, 1}, &error));
        }
        assert_true(store.kv.commit(&store.kv, &error));
        assert_int_equal(store.sorted.count, 0);
        fake_kv_free(&store);
    }
}

RUN_TESTS(cmocka_unit_test(groups_that_overlap_hide_nothing_and_can_all_be_removed),
          cmocka_unit_test(a_cursor_agrees_with_a_plain_search_going_forward_or_jumping),
          cmocka_unit_test(a_batch_has_few_keys_and_a_purge_removes_just_those_of_its_file))
