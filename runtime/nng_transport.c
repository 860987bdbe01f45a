#include "runtime/nng_transport.h"

#include <nng/nng.h>

#include "base/check.h"
#include "base/memory.h"

enum { IOV_COUNT_MAX = 8, ACCEPT_BACKOFF_MS = 100 };

typedef VECTOR(struct stream_socket *) socket_vector;

struct nng_transport {
    struct transport transport;
    struct process *process;
    nng_stream_listener *listener;
    nng_aio *accepting;
    bool backing_off;
    socket_vector finished;
};

struct stream_socket {
    struct nng_transport *transport;
    struct connection *connection;
    nng_stream_dialer *dialer;
    nng_stream *stream;
    nng_aio *reader; /* Also dials. */
    nng_aio *writer;
    bool reading, writing, released;
};

static nng_aio *create_aio(void (*callback)(void *), void *argument)
{
    nng_aio *aio;
    CHECK(nng_aio_alloc(&aio, callback, argument) == 0);
    nng_aio_set_timeout(aio, NNG_DURATION_INFINITE);
    return aio;
}

static void set_iov(nng_aio *aio, const struct iovec *iov, size_t count)
{
    nng_iov converted[IOV_COUNT_MAX];
    for (size_t i = 0; i < count; i++)
        converted[i] = (nng_iov){iov[i].iov_base, iov[i].iov_len};
    CHECK(nng_aio_set_iov(aio, (unsigned)count, converted) == 0);
}

static void pump(struct transport *transport, struct connection *connection)
{
    (void)transport;
    struct stream_socket *socket = connection->socket;
    struct iovec iov[IOV_COUNT_MAX];
    if (!socket->stream)
        return;
    size_t count = socket->writing ? 0 : outbox_peek(&connection->outbox, iov, LENGTH(iov));
    if (count > 0) {
        socket->writing = true;
        set_iov(socket->writer, iov, count);
        nng_stream_send(socket->stream, socket->writer);
    }
    count = socket->reading ? 0 : connection_input(connection, iov);
    if (count > 0) {
        socket->reading = true;
        set_iov(socket->reader, iov, count);
        nng_stream_recv(socket->stream, socket->reader);
    }
}

static void finish_if_quiet(struct stream_socket *socket)
{
    if (socket->reading || socket->writing)
        return;
    connection_free(socket->connection);
    vector_push(&socket->transport->finished, socket);
}

static void release(struct transport *transport, struct connection *connection)
{
    (void)transport;
    struct stream_socket *socket = connection->socket;
    socket->released = true;
    if (socket->stream)
        nng_stream_close(socket->stream);
    else if (socket->dialer)
        nng_stream_dialer_close(socket->dialer);
    finish_if_quiet(socket);
}

static void on_read(void *argument)
{
    struct stream_socket *socket = argument;
    struct process *process = socket->transport->process;
    process_enter(process);
    int result = nng_aio_result(socket->reader);
    bool was_dialling = !socket->stream;
    if (was_dialling && result == 0)
        socket->stream = nng_aio_get_output(socket->reader, 0);

    socket->reading = false;
    if (socket->released)
        finish_if_quiet(socket);
    else if (result != 0)
        connection_lost(socket->connection, nng_strerror(result));
    else if (was_dialling)
        pump(&socket->transport->transport, socket->connection);
    else
        connection_received(socket->connection, nng_aio_count(socket->reader));
    process_leave(process);
}

static void on_written(void *argument)
{
    struct stream_socket *socket = argument;
    struct process *process = socket->transport->process;
    process_enter(process);
    int result = nng_aio_result(socket->writer);
    socket->writing = false;
    if (socket->released)
        finish_if_quiet(socket);
    else if (result != 0)
        connection_lost(socket->connection, nng_strerror(result));
    else
        connection_sent(socket->connection, nng_aio_count(socket->writer));
    process_leave(process);
}

static struct stream_socket *attach(struct nng_transport *transport, struct connection *connection)
{
    struct stream_socket *socket = NEW(struct stream_socket);
    *socket = (struct stream_socket){.transport = transport,
                                     .connection = connection,
                                     .reader = create_aio(on_read, socket),
                                     .writer = create_aio(on_written, socket)};
    connection->socket = socket;
    return socket;
}

static void dial(struct transport *transport, struct connection *connection, const char *address)
{
    struct stream_socket *socket =
        attach(CONTAINER_OF(transport, struct nng_transport, transport), connection);
    char *url = format_string("tcp://%s", address);
    int result = nng_stream_dialer_alloc(&socket->dialer, url);
    free(url);
    if (result == 0)
        result = nng_stream_dialer_set_bool(socket->dialer, NNG_OPT_TCP_NODELAY, true);
    if (result != 0) {
        connection_lost(connection, nng_strerror(result));
        return;
    }
    socket->reading = true;
    nng_stream_dialer_dial(socket->dialer, socket->reader);
}

static void on_accept(void *argument)
{
    struct nng_transport *transport = argument;
    bool was_backing_off = transport->backing_off;
    transport->backing_off = !was_backing_off && nng_aio_result(transport->accepting) != 0;
    if (transport->backing_off) {
        nng_sleep_aio(ACCEPT_BACKOFF_MS, transport->accepting);
        return;
    }
    if (!was_backing_off) {
        struct process *process = transport->process;
        process_enter(process);
        attach(transport, network_accept(&process->host.network))->stream =
            nng_aio_get_output(transport->accepting, 0);
        process_leave(process);
    }
    nng_stream_listener_accept(transport->listener, transport->accepting);
}

bool nng_transport_listen(struct process *process, const char *address, struct error *error)
{
    nng_stream_listener *listener = NULL;
    char *url = format_string("tcp://%s", address);
    int result = nng_stream_listener_alloc(&listener, url);
    free(url);
    if (result == 0)
        result = nng_stream_listener_set_bool(listener, NNG_OPT_TCP_NODELAY, true);
    if (result == 0)
        result = nng_stream_listener_listen(listener);
    if (result != 0) {
        nng_stream_listener_free(listener);
        return FAIL(error, ERROR_UNAVAILABLE, "cannot listen on %s: %s", address,
                    nng_strerror(result));
    }

    struct nng_transport *transport = NEW(struct nng_transport);
    *transport = (struct nng_transport){.transport = {dial, pump, release},
                                        .process = process,
                                        .listener = listener,
                                        .accepting = create_aio(on_accept, transport)};
    process->host.network.transport = &transport->transport;
    nng_stream_listener_accept(listener, transport->accepting);
    return true;
}

void nng_transport_reap(struct transport *base)
{
    struct nng_transport *transport = CONTAINER_OF(base, struct nng_transport, transport);
    pthread_mutex_lock(&transport->process->lock);
    socket_vector finished = transport->finished;
    transport->finished = (socket_vector){0};
    pthread_mutex_unlock(&transport->process->lock);

    vector_each (item, &finished) {
        struct stream_socket *socket = *item;
        nng_aio_free(socket->reader);
        nng_aio_free(socket->writer);
        if (socket->stream)
            nng_stream_free(socket->stream);
        if (socket->dialer)
            nng_stream_dialer_free(socket->dialer);
        free(socket);
    }
    vector_free(&finished);
}
