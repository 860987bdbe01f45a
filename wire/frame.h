/* Frames on a byte stream: a header, a message, a body, and zeros up to a multiple of 8.
 * An outbox turns frames into bytes and an inbox turns them back. Neither does I/O. */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

#include "base/buffer.h"
#include "base/error.h"
#include "wire/message.h"

struct frame_header {
    uint32_t magic, message_size, body_size;
    uint32_t checksum; /* Of the fields above and the message. Batches carry their own. */
};

#define FRAME_MAGIC UINT32_C(0x67f574c3)

struct outbox {
    VECTOR(struct slice) pieces;
    size_t bytes;
    struct slice chunk; /* Small pieces are gathered here. Its size is the part in use. */
    byte_vector scratch;
};

/* Queues a frame whose body is the parts, joined. Large parts are shared, not copied. */
void outbox_put(struct outbox *outbox, const struct message *message, const struct slice *parts,
                size_t part_count);

/* The next bytes to send. They stay in place until they are consumed. */
size_t outbox_peek(const struct outbox *outbox, struct iovec *iov, size_t iov_max);
void outbox_consume(struct outbox *outbox, size_t size);
void outbox_free(struct outbox *outbox);

struct inbox {
    uint8_t *staging; /* Small frames are parsed here, many to a read. */
    size_t start, end;
    struct slice large; /* A large frame is read straight into a buffer of its own. */
    size_t large_filled;
};

struct frame {
    struct message message;
    struct slice body;
    struct slice storage;
};

enum inbox_result { INBOX_INCOMPLETE, INBOX_FRAME, INBOX_MALFORMED };

/* Where to put the next bytes. Call only after inbox_next has returned INBOX_INCOMPLETE. */
size_t inbox_space(struct inbox *inbox, struct iovec iov[2]);
void inbox_filled(struct inbox *inbox, size_t size);

/* Is there the header of a frame for which inbox_next has yet to set memory aside? */
bool inbox_at_new_frame(const struct inbox *inbox);

/* On INBOX_FRAME the caller must call frame_release before it uses the inbox again. */
enum inbox_result inbox_next(struct inbox *inbox, size_t size_max, struct frame *frame,
                             struct error *error);
void frame_release(struct frame *frame);
void inbox_free(struct inbox *inbox);
