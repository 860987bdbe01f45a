#include "base/checksum.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/random.h"
#include "tests/unit/test.h"
#include "wire/batch.h"
#include "wire/columns.h"
#include "wire/network.h"

static const char *const some_tags[] = {"order:17", "día"};
static uint8_t zeros[RECORD_BYTES_MAX];

static struct slice batch_of(const struct record *records, size_t count)
{
    struct batch_builder builder = {0};
    size_t expected_size = sizeof(struct batch_header);
    for (size_t i = 0; i < count; i++) {
        expected_size += batch_record_size(&records[i], batch_last_topic(&builder));
        batch_add(&builder, &records[i], batch_last_topic(&builder));
    }
    struct slice batch = batch_finish(&builder, 7, 9);
    assert_int_equal(batch.size, expected_size);
    return batch;
}

TEST(the_checksum_is_crc32c)
{
    assert_int_equal(checksum(0, "123456789", 9), 0xe3069283);
    assert_int_equal(checksum(checksum(0, "1234", 4), "56789", 5), 0xe3069283);
}

TEST(a_batch_gives_back_its_records_in_order)
{
    /* The sizes lie on both sides of each step in the length of a varint. */
    const struct record records[] = {{"a", "", 0},
                                     {"a", zeros, 63, some_tags, 2},
                                     {"b", zeros, 64},
                                     {"a", zeros, 8191},
                                     {"a", zeros, 8192},
                                     {"a", zeros, MIB - 1},
                                     {"b", zeros, MIB, some_tags, 1},
                                     {"b", zeros, RECORD_BYTES_MAX}};
    struct slice batch = batch_of(records, LENGTH(records));
    struct error error;
    assert_true(batch_is_intact(batch));
    assert_true(batch_is_acceptable(batch, false, &error));
    assert_int_equal(batch_header(batch).sections, 4);

    const struct record *expected = records;
    const char *tags[TAGS_MAX];
    struct section section;
    for (struct slice rest = batch_sections(batch); section_split(&rest, &section);) {
        for (struct record record; section_next(&section, &record, tags); expected++) {
            assert_string_equal(record.topic, expected->topic);
            assert_int_equal(record.size, expected->size);
            assert_int_equal(record.tag_count, expected->tag_count);
            for (size_t i = 0; i < expected->tag_count; i++)
                assert_string_equal(record.tags[i], expected->tags[i]);
        }
    }
    assert_int_equal(expected - records, LENGTH(records));
    slice_release(&batch);
}

TEST(any_flipped_bit_or_missing_byte_in_a_batch_is_noticed)
{
    struct slice batch =
        batch_of((struct record[]){{"a", "one", 3, some_tags, 2}, {"b", "two", 3}}, 2);
    for (size_t bit = 0; bit < batch.size * 8; bit++) {
        batch.owner->data[bit / 8] ^= 1 << bit % 8;
        assert_false(batch_is_intact(batch));
        batch.owner->data[bit / 8] ^= 1 << bit % 8;
    }
    for (size_t size = 0; size < batch.size; size++)
        assert_false(batch_is_intact(slice_part(batch, 0, size)));
    slice_release(&batch);
}

TEST(a_server_refuses_what_a_careful_client_would_not_send)
{
    const char *bad_tag[] = {"\xff"};
    const struct record bad[] = {
        {"$internal", "", 0}, {"events/x", "", 0}, {"", "", 0}, {"a", "", 0, bad_tag, 1}};
    struct error error;
    for (size_t i = 0; i < LENGTH(bad); i++) {
        struct slice batch = batch_of(&bad[i], 1);
        assert_true(batch_is_intact(batch));
        assert_false(batch_is_acceptable(batch, false, &error));
        slice_release(&batch);
    }

    /* The checksums are right, but the record runs past its section. */
    struct batch_builder builder = {0};
    batch_add(&builder, &(struct record){"a", "abc", 3}, NULL);
    builder.bytes.count--;
    struct slice batch = batch_finish(&builder, 1, 1);
    assert_true(batch_is_intact(batch));
    assert_false(batch_is_acceptable(batch, false, &error));
    slice_release(&batch);
}

static void move_bytes(struct outbox *outbox, struct inbox *inbox, size_t most)
{
    struct iovec source, target[2];
    assert_int_equal(outbox_peek(outbox, &source, 1), 1);
    inbox_space(inbox, target);
    size_t size = MIN(most, MIN(source.iov_len, target[0].iov_len));
    memcpy(target[0].iov_base, source.iov_base, size);
    outbox_consume(outbox, size);
    inbox_filled(inbox, size);
}

TEST(frames_survive_being_cut_anywhere)
{
    enum { FRAMES = 300 };
    struct random random = {1};
    static uint8_t body[100000];
    for (size_t i = 0; i < sizeof body; i++)
        body[i] = (uint8_t)random_next(&random);
    struct outbox outbox = {0};
    struct inbox inbox = {0};
    for (uint32_t i = 0; i < FRAMES; i++) {
        uint64_t size = random_below(&random, i % 5 ? 100 : sizeof body - FRAMES);
        struct slice part = slice_borrow(body + i, size);
        outbox_put(&outbox, MESSAGE(MSG_COPY, .copy = {i, size}), &part, 1);
    }

    uint32_t received = 0;
    while (outbox.bytes > 0) {
        move_bytes(&outbox, &inbox, 1 + random_below(&random, received % 2 ? 20 : 50000));
        struct frame frame;
        struct error error;
        for (; inbox_next(&inbox, FRAME_BYTES_MAX, &frame, &error) == INBOX_FRAME;
             frame_release(&frame)) {
            assert_int_equal(frame.message.copy.shard, received);
            assert_int_equal(frame.body.size, frame.message.copy.segment);
            assert_memory_equal(frame.body.data, body + received++, frame.body.size);
        }
    }
    assert_int_equal(received, FRAMES);
    outbox_free(&outbox);
    inbox_free(&inbox);
}

static void expect_malformed(struct frame_header header, const char *reason)
{
    struct inbox inbox = {0};
    struct iovec space[2];
    inbox_space(&inbox, space);
    memset(space[0].iov_base, 0, 64);
    memcpy(space[0].iov_base, &header, sizeof header);
    inbox_filled(&inbox, 64);
    struct frame frame;
    struct error error;
    assert_int_equal(inbox_next(&inbox, FRAME_BYTES_MAX, &frame, &error), INBOX_MALFORMED);
    assert_contains(error.message, reason);
    inbox_free(&inbox);
}

TEST(a_bad_frame_is_refused_from_its_header)
{
    expect_malformed((struct frame_header){0x20544547, 8}, "not cutlog's protocol");
    expect_malformed((struct frame_header){FRAME_MAGIC, 3}, "not cutlog's protocol");
    expect_malformed((struct frame_header){FRAME_MAGIC, 8, UINT32_MAX}, "over the limit");
    expect_malformed((struct frame_header){FRAME_MAGIC, UINT32_MAX - 7, UINT32_MAX},
                     "over the limit");
    expect_malformed((struct frame_header){FRAME_MAGIC, 16}, "damaged");
}

/* Under the sanitizers, encoding what was decoded touches every byte that it points to. */
TEST(a_mutated_message_is_refused_or_safe_to_use)
{
    struct run runs[3] = {{.offset = 5}};
    struct trim_point points[2] = {{0}};
    byte_vector good = {0}, again = {0};
    message_encode(MESSAGE(MSG_ORDERED, .ordered = {.tail = 9,
                                                    .runs = {runs, 3},
                                                    .trims = {points, 2},
                                                    .topics = {some_tags, 2}}),
                   &good);
    struct message message;
    assert_true(message_decode(good.items, good.count, &message));
    assert_int_equal(message.ordered.runs.items[0].offset, 5);
    assert_string_equal(message.ordered.topics.items[1], "día");
    message_release(&message);

    struct random random = {2};
    size_t refused = 0;
    for (int round = 0; round < 50000; round++) {
        struct slice bytes = slice_keep(slice_borrow(good.items, good.count));
        for (uint64_t changes = 1 + random_below(&random, 3); changes > 0; changes--)
            bytes.owner->data[random_below(&random, bytes.size)] =
                (uint8_t)random_below(&random, round % 2 ? 256 : 48);
        again.count = 0;
        if (message_decode(bytes.data, bytes.size, &message))
            message_encode(&message, &again);
        else
            refused++;
        message_release(&message);
        slice_release(&bytes);
    }
    assert_in_range(refused, 1000, 49000);
    vector_free(&good);
    vector_free(&again);
}

TEST(a_checkpoint_may_be_larger_than_a_frame)
{
    size_t count = FRAME_BYTES_MAX / sizeof(struct file_use) + 1;
    struct file_use *uses = allocate_zeroed(count, sizeof *uses);
    byte_vector bytes = {0};
    struct message message;
    message_encode(MESSAGE(MSG_STORAGE_CHECKPOINT, .storage_checkpoint.uses = {uses, count}),
                   &bytes);
    assert_true(message_decode(bytes.items, bytes.count, &message));
    assert_int_equal(message.storage_checkpoint.uses.count, count);
    message_release(&message);
    vector_free(&bytes);
    free(uses);
}

static void stay_silent(struct transport *transport, struct connection *connection,
                        const char *address)
{
    (void)transport, (void)connection, (void)address;
}

TEST(a_peer_that_does_not_read_is_queued_one_layout_at_most)
{
    struct layout newest = {1, 1, POLICY_MASK, 0, 1}, known = {0};
    layout_add_node(&newest, "", "", "", ROLE_STORAGE | ROLE_ORDERING);
    layout_add_shard(&newest, &(uint32_t){0});
    layout_copy(&known, &newest);
    struct network network = {.layout = &known, .transport = &(struct transport){stay_silent}};
    struct connection *connection = network_dial_address(&network, "", SERVICE_INFO, NULL, NULL);
    size_t queued = connection->outbox.bytes;
    for (newest.version = 2; newest.version < 100; newest.version++)
        network_learn_layout(&network, &newest);
    assert_int_equal(connection->outbox.bytes, queued);

    connection_sent(connection, queued);
    assert_int_equal(connection->layout_told, 99);
    connection_free(connection);
    vector_free(&network.touched);
    layout_free(&newest);
    layout_free(&known);
}

TEST(columns_come_back_whole_and_take_only_the_bytes_that_vary)
{
    enum { ROWS_MAX = 40 };
    static uint32_t rows[ROWS_MAX * ROW_WORDS_MAX];
    struct random random = {6};
    for (int round = 0; round < 2000; round++) {
        size_t count = 1 + random_below(&random, ROWS_MAX), varying = 0;
        size_t words = 2 + 2 * random_below(&random, ROW_WORDS_MAX / 2), row_size = 4 * words;
        for (size_t word = 0; word < words; word++) {
            uint64_t common = random_next(&random), width = random_below(&random, 5);
            for (size_t row = 0; row < count; row++)
                rows[row * words + word] =
                    (uint32_t)(common ^ random_below(&random, UINT64_C(1) << 8 * width));
            varying += width;
        }
        struct columns plan = columns_plan(rows, count, row_size);
        assert_in_range(plan.size, count, 7 + row_size + words + count * MAX(varying, 1));
        uint8_t *packed = malloc(plan.size);
        columns_pack(&plan, rows, packed);
        size_t unpacked_count = 0, budget = count * row_size;
        assert_null(columns_unpack(packed, plan.size - 1, row_size, &unpacked_count, &budget));
        void *unpacked = columns_unpack(packed, plan.size, row_size, &unpacked_count, &budget);
        assert_int_equal(unpacked_count, count);
        assert_memory_equal(unpacked, rows, count * row_size);
        free(unpacked);
        free(packed);
    }
}

TEST(a_few_bytes_of_columns_cannot_claim_many_rows)
{
    uint8_t packed[4 + 8 + 2 + 3] = {0xff, 0xff, 0xff};
    size_t count = 0;
    assert_null(columns_unpack(packed, sizeof packed, 8, &count, &(size_t){SIZE_MAX}));

    size_t half = FRAME_BYTES_MAX / 2 / sizeof(uint64_t);
    void *rows = calloc(half + 1, sizeof(uint64_t));
    for (size_t extra = 0; extra <= 1; extra++) {
        byte_vector bytes = {0};
        struct message message;
        message_encode(
            MESSAGE(MSG_CUT, .cut = {.steps = {rows, half}, .growths = {rows, half + extra}}),
            &bytes);
        assert_int_equal(message_decode(bytes.items, bytes.count, &message), extra == 0);
        message_release(&message);
        vector_free(&bytes);
    }
    free(rows);
}

RUN_TESTS(cmocka_unit_test(columns_come_back_whole_and_take_only_the_bytes_that_vary),
          cmocka_unit_test(a_few_bytes_of_columns_cannot_claim_many_rows),
          cmocka_unit_test(a_peer_that_does_not_read_is_queued_one_layout_at_most),
          cmocka_unit_test(a_checkpoint_may_be_larger_than_a_frame),
          cmocka_unit_test(the_checksum_is_crc32c),
          cmocka_unit_test(a_batch_gives_back_its_records_in_order),
          cmocka_unit_test(any_flipped_bit_or_missing_byte_in_a_batch_is_noticed),
          cmocka_unit_test(a_server_refuses_what_a_careful_client_would_not_send),
          cmocka_unit_test(frames_survive_being_cut_anywhere),
          cmocka_unit_test(a_bad_frame_is_refused_from_its_header),
          cmocka_unit_test(a_mutated_message_is_refused_or_safe_to_use))
