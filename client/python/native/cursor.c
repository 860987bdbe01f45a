/* A subscription, or a read of events. Any thread may close it: if another is using it, that one
 * finishes the closing. */
#include "client/python/native/native.h"

#include "base/memory.h"

enum { BATCH_BYTES_MAX = 1 << 20 };

struct cursor {
    PyObject ob_base;
    struct handle *handle;
    cutlog_subscription *records;
    cutlog_events *events;
    bool is_busy, is_closed;

    /* A failure waits here until all that was read before it has been given. */
    cutlog_status failure;
    char *message;
    uint64_t first_left;
};

static void close_if_due(struct cursor *cursor)
{
    cutlog_subscription *records = cursor->records;
    cutlog_events *events = cursor->events;
    if (!cursor->is_closed || cursor->is_busy || (!records && !events) ||
        handle_is_inherited(cursor->handle))
        return;
    cursor->records = NULL;
    cursor->events = NULL;
    WITHOUT_GIL(cutlog_unsubscribe(records), cutlog_close_events(events));
    handle_leave(cursor->handle);
}

PyObject *cursor_create(struct handle *handle, cutlog_subscription *records, cutlog_events *events)
{
    struct cursor *cursor = PyObject_New(struct cursor, &cursor_type);
    if (!cursor) {
        close_if_due(&(struct cursor){
            .handle = handle, .records = records, .events = events, .is_closed = true});
        return NULL;
    }
    *cursor = (struct cursor){cursor->ob_base, (struct handle *)Py_NewRef(handle), records, events};
    return (PyObject *)cursor;
}

static bool is_idle(const struct cursor *cursor)
{
    if (!handle_is_usable(cursor->handle))
        return false;
    if (cursor->is_closed)
        raise_closed("reader");
    else if (cursor->is_busy)
        raise_status(CUTLOG_INVALID, "another thread or task is using this reader", 0);
    else
        return true;
    return false;
}

static void end_use(struct cursor *cursor)
{
    cursor->is_busy = false;
    close_if_due(cursor);
}

static cutlog_status copy_next(struct cursor *cursor, struct batch *batch, cutlog_range *gap,
                               int timeout_ms)
{
    if (cursor->events) {
        cutlog_event event;
        cutlog_status status = cutlog_next_event(cursor->events, &event, timeout_ms);
        if (status == CUTLOG_OK)
            batch_add_event(batch, &event);
        return status;
    }
    cutlog_record record = {0};
    cutlog_status status = cutlog_next(cursor->records, &record, timeout_ms);
    if (status == CUTLOG_OK)
        batch_add_record(batch, &record);
    if (status == CUTLOG_GAP)
        *gap = (cutlog_range){record.position, record.position + record.size};
    cursor->first_left = status == CUTLOG_TRIMMED ? record.position : 0;
    return status;
}

/* Waits only for the first. A gap ends the batch. */
static cutlog_status fill(struct cursor *cursor, struct batch *batch, cutlog_range *gap,
                          size_t limit, int timeout_ms)
{
    cutlog_status status = CUTLOG_OK;
    while (status == CUTLOG_OK && batch->count < limit && batch->bytes.count < BATCH_BYTES_MAX)
        status = copy_next(cursor, batch, gap, batch->count == 0 ? timeout_ms : 0);
    if (status != CUTLOG_OK && status != CUTLOG_END && status != CUTLOG_TIMEOUT &&
        status != CUTLOG_GAP) {
        free(cursor->message);
        cursor->message = copy_string(cutlog_error());
        cursor->failure = status;
    }
    return status;
}

static PyObject *fetch(PyObject *self, PyObject *args)
{
    struct cursor *cursor = (struct cursor *)self;
    PyObject *into;
    int limit, timeout_ms;
    if (!PyArg_ParseTuple(args, "Oii", &into, &limit, &timeout_ms) || !is_idle(cursor))
        return NULL;
    PyTypeObject *class = cursor->events ? event_class : record_class;
    struct batch batch = {0};
    cutlog_range gap = {0};
    cutlog_status status = CUTLOG_OK;
    if (cursor->failure == CUTLOG_OK) {
        cursor->is_busy = true;
        WITHOUT_GIL(status = fill(cursor, &batch, &gap, (size_t)limit, timeout_ms));
        end_use(cursor);
    }
    if (batch.count == 0 && cursor->failure != CUTLOG_OK) {
        status = cursor->failure;
        cursor->failure = CUTLOG_OK;
        return raise_status(status, cursor->message, cursor->first_left);
    }
    /* A result would be lost if a signal's handler raised just as this returned. */
    PyObject *added = PyObject_CallMethod(into, "extend", "(N)", batch_take(&batch, class));
    if (!added)
        return NULL;
    Py_DECREF(added);
    return Py_BuildValue("NKK", PyBool_FromLong(status == CUTLOG_END), gap.first, gap.end);
}

static PyObject *commit(PyObject *self, PyObject *Py_UNUSED(args))
{
    struct cursor *cursor = (struct cursor *)self;
    if (!is_idle(cursor))
        return NULL;
    cutlog_status status = CUTLOG_OK;
    cursor->is_busy = true;
    if (cursor->records)
        WITHOUT_GIL(status = cutlog_commit(cursor->records));
    PyObject *result = status ? raise_status(status, cutlog_error(), 0) : Py_NewRef(Py_None);
    end_use(cursor);
    return result;
}

static PyObject *is_active(PyObject *self, PyObject *Py_UNUSED(args))
{
    struct cursor *cursor = (struct cursor *)self;
    return PyBool_FromLong(!cursor->is_closed && !handle_is_inherited(cursor->handle) &&
                           cursor->records && cutlog_is_active(cursor->records));
}

static PyObject *close_cursor(PyObject *self, PyObject *Py_UNUSED(args))
{
    struct cursor *cursor = (struct cursor *)self;
    cursor->is_closed = true;
    close_if_due(cursor);
    Py_RETURN_NONE;
}

static void deallocate(PyObject *self)
{
    struct cursor *cursor = (struct cursor *)self;
    Py_DECREF(close_cursor(self, NULL));
    Py_DECREF(cursor->handle);
    free(cursor->message);
    PyObject_Free(self);
}

static PyMethodDef methods[] = {
    {"fetch", fetch, METH_VARARGS},
    {"commit", commit, METH_NOARGS},
    {"is_active", is_active, METH_NOARGS},
    {"close", close_cursor, METH_NOARGS},
    {0},
};

PyTypeObject cursor_type = {
    PyVarObject_HEAD_INIT(NULL, 0) "cutlog._native.Cursor",
    .tp_basicsize = sizeof(struct cursor),
    .tp_dealloc = deallocate,
    .tp_methods = methods,
};
