/* One of the library's asynchronous calls. Python may stop waiting for it at any moment, so its
 * outcome belongs to both the Call and the callback, and the later of them frees it. */
#include "client/python/native/native.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/memory.h"

/* The library blocks, deaf to signals, when its window is full. This one fills first: event calls
 * weigh 1 KiB more than their bytes there, and have a quarter of the room. */
enum { WINDOW = 15 << 20, RECORDS_WEIGHT = 128, CALL_WEIGHT = 1280, CALL_FACTOR = 4 };

/* How soon a wait sees a signal that went to another thread. */
enum { SLICE_NS = 50000000, SECOND_NS = 1000000000 };

struct outcome {
    atomic_int owners;
    atomic_bool is_known;
    sem_t finished;
    struct connection *connection;
    size_t weight;
    uint64_t token;

    cutlog_status status;
    char *message;
    uint64_t number;
    struct batch batch;
    cutlog_events *events; /* If the read goes on beyond the batch. */
};

struct call {
    PyObject ob_base;
    struct handle *handle;
    struct outcome *outcome;
    bool is_read; /* It then uses the handle, until a cursor takes over. */
};

static void disown(struct outcome *outcome)
{
    if (atomic_fetch_sub(&outcome->owners, 1) > 1)
        return;
    cutlog_close_events(outcome->events);
    vector_free(&outcome->batch.bytes);
    sem_destroy(&outcome->finished);
    free(outcome->message);
    free(outcome);
}

void call_on_appended(void *context, cutlog_status status, uint64_t number)
{
    struct outcome *outcome = context;
    struct connection *connection = outcome->connection;
    outcome->status = status;
    outcome->number = number;
    if (status != CUTLOG_OK)
        outcome->message = copy_string(cutlog_error());

    pthread_mutex_lock(&connection->lock);
    if (connection->weight >= WINDOW)
        pthread_cond_broadcast(&connection->has_room);
    connection->weight -= outcome->weight;
    outcome->is_known = true;
    bool rings = outcome->token && connection->finished.count == 0;
    if (outcome->token)
        vector_push(&connection->finished, outcome->token);
    pthread_mutex_unlock(&connection->lock);
    if (rings)
        (void)eventfd_write(connection->bell, 1);
    sem_post(&outcome->finished);
    disown(outcome);
}

void call_on_read(void *context, cutlog_status status, cutlog_events *events)
{
    struct outcome *outcome = context;
    uint64_t head = events ? cutlog_head(events) : 0;
    cutlog_event event;
    while (status == CUTLOG_OK && (status = cutlog_next_event(events, &event, 0)) == CUTLOG_OK)
        batch_add_event(&outcome->batch, &event);
    if (status == CUTLOG_TIMEOUT)
        outcome->events = events;
    else
        cutlog_close_events(events);
    call_on_appended(outcome, status == CUTLOG_TIMEOUT || status == CUTLOG_END ? CUTLOG_OK : status,
                     head);
}

static struct timespec end_of_slice(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long nanoseconds = now.tv_nsec + SLICE_NS;
    return (struct timespec){now.tv_sec + nanoseconds / SECOND_NS, nanoseconds % SECOND_NS};
}

static void wait_for_outcome(struct outcome *outcome)
{
    struct timespec until = end_of_slice();
    if (sem_clockwait(&outcome->finished, CLOCK_MONOTONIC, &until) == 0)
        sem_post(&outcome->finished); /* For any other thread that waits. */
}

bool window_is_full(struct connection *connection)
{
    pthread_mutex_lock(&connection->lock);
    bool is_full = connection->weight >= WINDOW;
    pthread_mutex_unlock(&connection->lock);
    return is_full;
}

static bool take_room(struct connection *connection, size_t weight)
{
    pthread_mutex_lock(&connection->lock);
    if (connection->weight >= WINDOW) {
        struct timespec until = end_of_slice();
        pthread_cond_clockwait(&connection->has_room, &connection->lock, CLOCK_MONOTONIC, &until);
    }
    bool has_room = connection->weight < WINDOW;
    connection->weight += has_room ? weight : 0;
    pthread_mutex_unlock(&connection->lock);
    return has_room;
}

/* False if there is no room yet. A refusal ends the call as any other failure does. */
static bool try_start(struct outcome *outcome, call_starter *start, const void *request, bool waits,
                      cutlog_status *refusal)
{
    if (!take_room(outcome->connection, outcome->weight))
        return false;
    outcome->owners++;
    *refusal = start(outcome->connection->log, request, outcome);
    if (*refusal != CUTLOG_OK) {
        outcome->token = 0;
        call_on_appended(outcome, *refusal, 0);
    } else if (waits) {
        wait_for_outcome(outcome);
    }
    return true;
}

PyObject *call_begin(struct handle *handle, enum call_kind kind, call_starter *start,
                     const void *request, size_t bytes, uint64_t token)
{
    if (!handle_enter(handle))
        return NULL;
    struct call *call = PyObject_New(struct call, &call_type);
    if (!call) {
        handle_leave(handle);
        return NULL;
    }
    struct outcome *outcome = NEW(struct outcome);
    outcome->owners = 1;
    outcome->connection = handle->connection;
    outcome->token = token;
    outcome->weight =
        kind == APPEND_RECORDS ? bytes + RECORDS_WEIGHT : (bytes + CALL_WEIGHT) * CALL_FACTOR;
    sem_init(&outcome->finished, 0, 0);
    *call = (struct call){call->ob_base, (struct handle *)Py_NewRef(handle), outcome,
                          .is_read = kind == READ_EVENTS};

    /* A caller that is sure to wait begins to here, and so gives up the GIL only once. */
    bool waits = kind != APPEND_RECORDS && token == 0, has_started;
    cutlog_status refusal = CUTLOG_OK;
    do
        WITHOUT_GIL(has_started = try_start(outcome, start, request, waits, &refusal));
    while (!has_started && PyErr_CheckSignals() == 0 && handle_is_usable(handle));
    if (refusal != CUTLOG_OK)
        raise_status(refusal, cutlog_error(), 0);
    if (!call->is_read)
        handle_leave(handle);
    if (!has_started || refusal != CUTLOG_OK)
        Py_CLEAR(call);
    return (PyObject *)call;
}

static PyObject *take_read(struct call *call)
{
    struct outcome *outcome = call->outcome;
    cutlog_events *events = outcome->events;
    outcome->events = NULL;
    call->is_read = false;
    if (!events)
        handle_leave(call->handle);
    PyObject *cursor = events ? cursor_create(call->handle, NULL, events) : Py_NewRef(Py_None);
    return cursor ? Py_BuildValue("KNN", outcome->number, batch_take(&outcome->batch, event_class),
                                  cursor)
                  : NULL;
}

static PyObject *result(PyObject *self, PyObject *Py_UNUSED(args))
{
    struct call *call = (struct call *)self;
    struct outcome *outcome = call->outcome;
    while (!outcome->is_known) {
        if (PyErr_CheckSignals() < 0 ||
            (handle_is_inherited(call->handle) && !handle_is_usable(call->handle)))
            return NULL;
        WITHOUT_GIL(wait_for_outcome(outcome));
    }
    if (outcome->status != CUTLOG_OK)
        return raise_status(outcome->status, outcome->message, 0);
    return call->is_read ? take_read(call) : PyLong_FromUnsignedLongLong(outcome->number);
}

static PyObject *done(PyObject *self, PyObject *Py_UNUSED(args))
{
    return PyBool_FromLong(((struct call *)self)->outcome->is_known);
}

static void deallocate(PyObject *self)
{
    struct call *call = (struct call *)self;
    if (!handle_is_inherited(call->handle))
        disown(call->outcome);
    if (call->is_read)
        handle_leave(call->handle);
    Py_DECREF(call->handle);
    PyObject_Free(self);
}

static PyMethodDef methods[] = {
    {"result", result, METH_NOARGS, "Waits for the outcome, and returns or raises it."},
    {"done", done, METH_NOARGS, "Whether result() would return at once."},
    {0},
};

PyTypeObject call_type = {
    PyVarObject_HEAD_INIT(NULL, 0) "cutlog._native.Call",
    .tp_basicsize = sizeof(struct call),
    .tp_dealloc = deallocate,
    .tp_methods = methods,
};
