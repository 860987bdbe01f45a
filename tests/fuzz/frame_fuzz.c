/* Takes bytes as from a socket, and reads all that a server or client would: frames, messages,
 * batches, records and calls. An input is a plan and then the stream. */
#include "base/check.h"
#include "base/checksum.h"
#include "base/limits.h"
#include "base/memory.h"
#include "tests/fuzz/fuzz.h"
#include "wire/batch.h"
#include "wire/events.h"
#include "wire/frame.h"

#define FRAME_LIMIT (64 * KIB)
#define ZEROS_BYTES (40 * KIB)

struct plan {
    uint8_t read_size; /* Of the first read. Each is twice the last. */
    uint8_t flags;
};

enum {
    KEEPS_CHECKSUMS = 1,
    ENDS_IN_ZEROS = 2, /* Enough to complete a frame that gets a buffer of its own. */
};

static void repair_frames(byte_vector *stream)
{
    struct frame_header header;
    for (size_t at = 0; at + sizeof header <= stream->count;
         at +=
         sizeof header + header.message_size + round_up(header.body_size, MESSAGE_ALIGNMENT)) {
        uint8_t *frame = stream->items + at;
        memcpy(&header, frame, sizeof header);
        if (header.magic != FRAME_MAGIC || header.message_size > stream->count - at - sizeof header)
            return;
        header.checksum = checksum(checksum(0, frame, offsetof(struct frame_header, checksum)),
                                   frame + sizeof header, header.message_size);
        memcpy(frame, &header, sizeof header);
    }
}

/* A batch and each of its sections start with a checksum. */
static void repair_batch(struct slice batch)
{
    uint8_t *data = batch.owner->data;
    uint32_t sum = checksum(0, data + sizeof sum, sizeof(struct batch_header) - sizeof sum);
    struct section section;
    for (struct slice rest = batch_sections(batch); section_split(&rest, &section);) {
        uint8_t *start = data + (section.whole.data - batch.data);
        uint32_t own = checksum(0, start + sizeof own, section.whole.size - sizeof own);
        memcpy(start, &own, sizeof own);
        sum = checksum(sum, &own, sizeof own);
    }
    memcpy(data, &sum, sizeof sum);
}

/* Into memory of just that size, so that a read past the end is caught. */
static struct slice isolate(struct slice bytes)
{
    return slice_keep(slice_borrow(bytes.data, bytes.size));
}

/* Returns how many there are. */
static uint64_t read_records(struct slice sections)
{
    uint64_t count = 0;
    const char *tags[TAGS_MAX];
    for (struct section section; section_split(&sections, &section);) {
        (void)section_is_intact(&section);
        for (struct record record; section_next(&section, &record, tags); count++) {
            const uint8_t *end = section.whole.data + section.whole.size;
            CHECK((const uint8_t *)record.data + record.size <= end);
            for (size_t i = 0; i < record.tag_count; i++)
                CHECK(tags[i] + strlen(tags[i]) < (const char *)record.data);
        }
    }
    return count;
}

/* Whatever passes the checks is then used without any. */
static void read_call(struct slice body)
{
    struct error error;
    struct event_append append;
    struct event_search search;
    struct event event = {"Paid", {"order:17"}, 1};
    if (take_event_search((struct fields){body}, &search, &error))
        (void)query_matches(search.query, &event);
    if (!take_event_append((struct fields){body}, &append, &error))
        return;
    for (struct fields events = {append.events}; events.rest.size > 0;) {
        take_event(&events, &event);
        (void)query_matches(append.condition, &event);
        byte_vector scratch = {0};
        struct event_stamp stamp = {1};
        char type[NAME_BYTES_MAX + 1];
        struct record record = event_to_record("", &event, &stamp, &scratch);
        CHECK(!events.is_broken && event_from_record(&record, &event, &stamp, type));
        vector_free(&scratch);
    }
}

static void read_body(struct slice original, bool repairs)
{
    struct slice body = isolate(original);
    (void)read_records(body); /* As in a delivery. */
    read_call(body);
    if (repairs && body.size >= sizeof(struct batch_header))
        repair_batch(body);
    struct error error;
    if (batch_is_intact(body) && batch_is_acceptable(body, false, &error))
        CHECK(read_records(batch_sections(body)) == batch_header(body).records);
    slice_release(&body);
}

/* Encoding it again reads every span and string. */
static void read_message(const struct frame *frame)
{
    const uint8_t *start = frame->storage.data + sizeof(struct frame_header);
    struct frame_header header;
    memcpy(&header, frame->storage.data, sizeof header);
    struct slice bytes = isolate(slice_borrow(start, header.message_size));
    struct message message, again;
    byte_vector encoded = {0};
    CHECK(message_decode(bytes.data, bytes.size, &message));
    message_encode(&message, &encoded);
    CHECK(message_decode(encoded.items, encoded.count, &again) && again.type == message.type);
    message_release(&again);
    message_release(&message);
    vector_free(&encoded);
    slice_release(&bytes);
}

/* Returns how much it took. */
static size_t receive(struct inbox *inbox, const uint8_t *data, size_t size)
{
    struct iovec iov[2];
    size_t taken = 0;
    for (size_t i = 0, count = inbox_space(inbox, iov); i < count; i++) {
        size_t part = MIN(size - taken, iov[i].iov_len);
        memcpy(iov[i].iov_base, data + taken, part);
        taken += part;
    }
    CHECK(taken > 0);
    inbox_filled(inbox, taken);
    return taken;
}

static void read_stream(const byte_vector *stream, struct plan plan)
{
    struct inbox inbox = {0};
    enum inbox_result result = INBOX_INCOMPLETE;
    size_t read_size = plan.read_size + 1;
    for (size_t at = 0; at < stream->count && result != INBOX_MALFORMED; read_size *= 2) {
        at += receive(&inbox, stream->items + at, MIN(read_size, stream->count - at));
        struct frame frame;
        struct error error;
        while ((result = inbox_next(&inbox, FRAME_LIMIT, &frame, &error)) == INBOX_FRAME) {
            read_message(&frame);
            read_body(frame.body, !(plan.flags & KEEPS_CHECKSUMS));
            frame_release(&frame);
        }
    }
    inbox_free(&inbox);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t zeros[ZEROS_BYTES];
    struct plan plan;
    if (size < sizeof plan)
        return 0;
    memcpy(&plan, data, sizeof plan);
    byte_vector stream = {0};
    append_bytes(&stream, data + sizeof plan, size - sizeof plan);
    if (plan.flags & ENDS_IN_ZEROS)
        append_bytes(&stream, zeros, sizeof zeros);
    if (!(plan.flags & KEEPS_CHECKSUMS))
        repair_frames(&stream);
    read_stream(&stream, plan);
    vector_free(&stream);
    return 0;
}

static void add_seed(const struct message *message, struct slice body)
{
    struct outbox outbox = {0};
    outbox_put(&outbox, message, &body, 1);
    byte_vector input = {0};
    append_bytes(&input, &(struct plan){.read_size = 100}, sizeof(struct plan));
    vector_each (piece, &outbox.pieces)
        append_bytes(&input, piece->data, piece->size);
    fuzz_add_seed(&input);
    vector_free(&input);
    outbox_free(&outbox);
}

static struct slice make_batch(void)
{
    static const char *const tags[] = {"order:17", "paid"};
    static const struct record records[] = {
        {"orders", "first", 5, tags, LENGTH(tags)}, {"orders", "", 0}, {"logs", "third", 5}};
    struct batch_builder builder = {0};
    for (size_t i = 0; i < LENGTH(records); i++)
        batch_add(&builder, &records[i], batch_last_topic(&builder));
    return batch_finish(&builder, 1, 1);
}

static void add_append_seed(void)
{
    static const char *const names[] = {"order:17", "paid"};
    byte_vector call = {0}, events = {0}, query = {0};
    put_event(&events, "Paid", names, LENGTH(names), slice_borrow("data", 4));
    put_names(&query, names, 1);
    put_names(&query, names, LENGTH(names));
    put_u32(&call, 1);
    put_sized(&call, slice_of(&events));
    put_u8(&call, true);
    put_u64(&call, 7);
    put_sized(&call, slice_of(&query));
    put_sized(&call, (struct slice){0});
    put_string(&call, "upstream");
    put_u64(&call, 9);
    put_u64(&call, 8);
    CHECK(take_event_append((struct fields){slice_of(&call)}, &(struct event_append){0},
                            &(struct error){0}));
    add_seed(MESSAGE(MSG_CALL), slice_of(&call));
    vector_free(&call);
    vector_free(&events);
    vector_free(&query);
}

#define MESSAGE_TYPE(type, ...) type,

void fuzz_make_seeds(void)
{
    static const enum message_type types[] = {MESSAGE_TYPES(MESSAGE_TYPE)};
    static struct message zeroed;
    for (size_t i = 0; i < LENGTH(types); i++) {
        zeroed.type = types[i];
        add_seed(&zeroed, (struct slice){0});
    }

    static const struct section_place places[2];
    static const struct run runs[2];
    static const char *const topics[] = {"orders", "logs"};
    struct slice batch = make_batch();
    add_seed(MESSAGE(MSG_DELIVERY, .delivery = {.sections = {places, LENGTH(places)}}),
             batch_sections(batch));
    add_seed(MESSAGE(MSG_ORDERED,
                     .ordered = {.runs = {runs, LENGTH(runs)}, .topics = {topics, LENGTH(topics)}}),
             (struct slice){0});
    add_seed(&zeroed, batch);
    add_append_seed();
    slice_release(&batch);
}
