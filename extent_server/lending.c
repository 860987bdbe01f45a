/* Serves other nodes' reads of our pieces, in the order asked. */
#include <utlist.h>

#include "extent_server/server.h"

#define READ_BYTES_MAX (FRAME_BYTES_MAX - MIB)

enum { READS_MAX = 16, CHAPTERS_IN_HAND = 2 };

struct borrower {
    struct extent_server *server;
    struct connection *connection;
    VECTOR(struct piece_read *) reads;
    size_t bytes;
    struct borrower *prev, *next;
};

static bool is_well_formed(const struct msg_read_piece *request)
{
    return request->piece < PIECES_MAX && request->size > 0 && request->size <= READ_BYTES_MAX &&
           (request->length | request->offset | request->size) % PAGE_BYTES == 0 &&
           request->size <= request->length && request->offset <= request->length - request->size;
}

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct borrower *borrower = owner;
    if (message->type != MSG_READ_PIECE || !is_well_formed(&message->read_piece)) {
        connection_refuse_unexpected(connection);
        return;
    }
    vector_push(&borrower->reads, piece_read_start(borrower->server, message->read_piece));
    borrower->bytes += message->read_piece.size;
}

static void on_closed(void *owner, struct connection *connection)
{
    (void)connection;
    struct borrower *borrower = owner;
    vector_each (read, &borrower->reads)
        chore_drop(&(*read)->chore);
    vector_free(&borrower->reads);
    DL_DELETE(borrower->server->borrowers, borrower);
    free(borrower);
}

static bool has_room(void *owner)
{
    const struct borrower *borrower = owner;
    return borrower->reads.count < READS_MAX &&
           borrower->bytes + borrower->connection->outbox.bytes <
               CHAPTERS_IN_HAND * borrower->server->options.chapter_bytes;
}

void lending_accept(struct extent_server *server, struct connection *connection)
{
    static const struct handler handler = {on_message, on_closed, has_room};
    struct borrower *borrower = NEW(struct borrower);
    *borrower = (struct borrower){server, connection};
    DL_APPEND(server->borrowers, borrower);
    connection_adopt(connection, &handler, borrower);
}

static void answer_first(struct borrower *borrower)
{
    struct piece_read *read = borrower->reads.items[0];
    uint64_t request = read->request.request;
    if (piece_read_succeeded(borrower->server, read))
        connection_send_with(borrower->connection, MESSAGE(MSG_PAGES, .pages = {request}),
                             &read->bytes, 1);
    else
        connection_send(
            borrower->connection,
            MESSAGE(MSG_FAILURE, .failure = {request, read->error.code, 0, read->error.message}));
    borrower->bytes -= read->request.size;
    vector_shift(&borrower->reads);
    chore_drop(&read->chore);
}

void lending_advance(struct extent_server *server)
{
    struct borrower *borrower;
    DL_FOREACH (server->borrowers, borrower)
        while (borrower->reads.count > 0 && !borrower->reads.items[0]->chore.is_busy)
            answer_first(borrower);
}
