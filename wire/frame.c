#include "wire/frame.h"

#include "base/check.h"
#include "base/checksum.h"
#include "base/limits.h"
#include "base/memory.h"

#define STAGING_BYTES (32 * KIB)
#define CHUNK_BYTES (32 * KIB)
#define SHARE_FROM_BYTES (8 * KIB)

static uint32_t frame_checksum(const uint8_t *frame, size_t message_size)
{
    uint32_t sum = checksum(0, frame, offsetof(struct frame_header, checksum));
    return checksum(sum, frame + sizeof(struct frame_header), message_size);
}

static void put_copy(struct outbox *outbox, struct slice bytes)
{
    struct slice *chunk = &outbox->chunk;
    if (chunk->owner && chunk->owner->references == 1)
        chunk->size = 0;
    if (!chunk->owner || chunk->size + bytes.size > CHUNK_BYTES) {
        slice_release(chunk);
        *chunk = slice_adopt(reallocate(NULL, CHUNK_BYTES), 0);
    }
    memcpy(chunk->owner->data + chunk->size, bytes.data, bytes.size);
    if (outbox->pieces.count > 0 && vector_last(&outbox->pieces).owner == chunk->owner)
        vector_last(&outbox->pieces).size += bytes.size;
    else
        vector_push(&outbox->pieces, slice_keep(slice_part(*chunk, chunk->size, bytes.size)));
    chunk->size += bytes.size;
}

static void put(struct outbox *outbox, struct slice bytes)
{
    if (bytes.size >= SHARE_FROM_BYTES)
        vector_push(&outbox->pieces, slice_keep(bytes));
    else if (bytes.size > 0)
        put_copy(outbox, bytes);
    outbox->bytes += bytes.size;
}

void outbox_put(struct outbox *outbox, const struct message *message, const struct slice *parts,
                size_t part_count)
{
    static const uint8_t zeros[MESSAGE_ALIGNMENT];
    size_t body_size = 0;
    for (size_t i = 0; i < part_count; i++)
        body_size += parts[i].size;

    byte_vector *head = &outbox->scratch;
    struct frame_header header = {.magic = FRAME_MAGIC, .body_size = (uint32_t)body_size};
    head->count = 0;
    append_bytes(head, &header, sizeof header);
    message_encode(message, head);
    CHECK(head->count + body_size <= FRAME_BYTES_MAX);
    header.message_size = (uint32_t)(head->count - sizeof header);
    memcpy(head->items, &header, sizeof header);
    header.checksum = frame_checksum(head->items, header.message_size);
    memcpy(head->items, &header, sizeof header);

    put(outbox, slice_borrow(head->items, head->count));
    for (size_t i = 0; i < part_count; i++)
        put(outbox, parts[i]);
    put(outbox, slice_borrow(zeros, round_up(body_size, MESSAGE_ALIGNMENT) - body_size));
}

size_t outbox_peek(const struct outbox *outbox, struct iovec *iov, size_t iov_max)
{
    size_t count = MIN(iov_max, outbox->pieces.count);
    for (size_t i = 0; i < count; i++)
        iov[i] = (struct iovec){(void *)outbox->pieces.items[i].data, outbox->pieces.items[i].size};
    return count;
}

void outbox_consume(struct outbox *outbox, size_t size)
{
    CHECK(size <= outbox->bytes);
    outbox->bytes -= size;
    while (size > 0) {
        struct slice *piece = outbox->pieces.items;
        size_t taken = MIN(size, piece->size);
        size -= taken;
        *piece = slice_part(*piece, taken, piece->size - taken);
        if (piece->size == 0) {
            slice_release(piece);
            vector_shift(&outbox->pieces);
        }
    }
}

void outbox_free(struct outbox *outbox)
{
    outbox_consume(outbox, outbox->bytes);
    vector_free(&outbox->pieces);
    vector_free(&outbox->scratch);
    slice_release(&outbox->chunk);
}

size_t inbox_space(struct inbox *inbox, struct iovec iov[2])
{
    if (!inbox->staging)
        inbox->staging = reallocate(NULL, STAGING_BYTES);
    memmove(inbox->staging, inbox->staging + inbox->start, inbox->end - inbox->start);
    inbox->end -= inbox->start;
    inbox->start = 0;

    size_t count = 0;
    if (inbox->large.owner)
        iov[count++] = (struct iovec){inbox->large.owner->data + inbox->large_filled,
                                      inbox->large.size - inbox->large_filled};
    iov[count++] = (struct iovec){inbox->staging + inbox->end, STAGING_BYTES - inbox->end};
    return count;
}

void inbox_filled(struct inbox *inbox, size_t size)
{
    size_t of_large = MIN(size, inbox->large.size - inbox->large_filled);
    inbox->large_filled += of_large;
    inbox->end += size - of_large;
}

bool inbox_at_new_frame(const struct inbox *inbox)
{
    return !inbox->large.owner && inbox->end - inbox->start >= sizeof(struct frame_header);
}

static enum inbox_result parse(struct slice bytes, struct frame *frame, struct error *error)
{
    struct frame_header header;
    memcpy(&header, bytes.data, sizeof header);
    if (header.checksum != frame_checksum(bytes.data, header.message_size) ||
        !message_decode(bytes.data + sizeof header, header.message_size, &frame->message)) {
        slice_release(&bytes);
        error_set(error, ERROR_INVALID, "malformed frame: the message is damaged");
        return INBOX_MALFORMED;
    }
    frame->body = slice_part(bytes, sizeof header + header.message_size, header.body_size);
    frame->storage = bytes;
    return INBOX_FRAME;
}

static bool measure(const uint8_t *start, size_t size_max, size_t *size, struct error *error)
{
    struct frame_header header;
    memcpy(&header, start, sizeof header);
    if (header.magic != FRAME_MAGIC || header.message_size % MESSAGE_ALIGNMENT != 0)
        return FAIL(error, ERROR_INVALID, "malformed frame: this is not cutlog's protocol");
    *size = sizeof header + header.message_size + round_up(header.body_size, MESSAGE_ALIGNMENT);
    if (*size > size_max)
        return FAIL(error, ERROR_INVALID, "a frame of %zu bytes is over the limit of %zu bytes",
                    *size, size_max);
    return true;
}

enum inbox_result inbox_next(struct inbox *inbox, size_t size_max, struct frame *frame,
                             struct error *error)
{
    if (inbox->large.owner && inbox->large_filled == inbox->large.size) {
        struct slice bytes = inbox->large;
        inbox->large = (struct slice){0};
        inbox->large_filled = 0;
        return parse(bytes, frame, error);
    }
    if (!inbox_at_new_frame(inbox))
        return INBOX_INCOMPLETE;

    const uint8_t *start = inbox->staging + inbox->start;
    size_t size, staged = inbox->end - inbox->start;
    if (!measure(start, size_max, &size, error))
        return INBOX_MALFORMED;
    if (size <= staged) {
        inbox->start += size;
        return parse(slice_borrow(start, size), frame, error);
    }
    if (size > STAGING_BYTES) {
        inbox->large = slice_adopt(memcpy(reallocate(NULL, size), start, staged), size);
        inbox->large_filled = staged;
        inbox->start = inbox->end;
    }
    return INBOX_INCOMPLETE;
}

void frame_release(struct frame *frame)
{
    message_release(&frame->message);
    slice_release(&frame->storage);
}

void inbox_free(struct inbox *inbox)
{
    free(inbox->staging);
    slice_release(&inbox->large);
}
