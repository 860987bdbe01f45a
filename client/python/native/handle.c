/* A client's lifetime. Closing never waits for other threads, nor for calls that were abandoned. */
#include "client/python/native/native.h"

#include <sys/eventfd.h>

#include "base/memory.h"

static unsigned forks;

void handle_count_fork(void)
{
    forks++;
}

bool handle_is_inherited(const struct handle *handle)
{
    return handle->forks != forks;
}

bool handle_is_usable(const struct handle *handle)
{
    if (handle_is_inherited(handle))
        raise_status(CUTLOG_INVALID, "this was begun before a fork: begin it again in the child",
                     0);
    else if (handle->is_closed)
        raise_closed("client");
    else
        return true;
    return false;
}

bool handle_enter(struct handle *handle)
{
    if (!handle_is_usable(handle))
        return false;
    handle->users++;
    return true;
}

static void *destroy(void *argument)
{
    struct connection *connection = argument;
    cutlog_close(connection->log);
    close(connection->bell);
    vector_free(&connection->finished);
    free(connection);
    return NULL;
}

static void disconnect(struct connection *connection)
{
    pthread_t thread;
    pthread_mutex_lock(&connection->lock);
    bool would_wait = connection->weight > 0;
    pthread_mutex_unlock(&connection->lock);
    if (would_wait && pthread_create(&thread, NULL, destroy, connection) == 0)
        pthread_detach(thread);
    else
        destroy(connection);
}

static void close_if_due(struct handle *handle)
{
    struct connection *connection = handle->connection;
    if (!connection || !handle->is_closed || handle->users > 0 || handle_is_inherited(handle))
        return;
    handle->connection = NULL;
    WITHOUT_GIL(disconnect(connection));
}

void handle_leave(struct handle *handle)
{
    handle->users--;
    close_if_due(handle);
}

static struct connection *connect_to(const char *url, uint32_t timeout_ms)
{
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0) {
        PyErr_SetFromErrno(PyExc_OSError);
        return NULL;
    }
    cutlog *log;
    cutlog_status status;
    WITHOUT_GIL(status = cutlog_open(url, &(cutlog_options){.timeout_ms = timeout_ms}, &log));
    if (status != CUTLOG_OK) {
        close(bell);
        raise_status(status, cutlog_error(), 0);
        return NULL;
    }
    struct connection *connection = NEW(struct connection);
    *connection =
        (struct connection){log, bell, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    return connection;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    PyObject *given_url;
    const char *url;
    unsigned timeout_ms;
    if (!PyArg_ParseTuple(args, "OI", &given_url, &timeout_ms) ||
        !to_optional_name(&(struct arguments){0}, given_url, "the URL", &url))
        return NULL;
    struct handle *handle = (struct handle *)type->tp_alloc(type, 0);
    if (!handle)
        return NULL;
    handle->forks = forks;
    handle->connection = connect_to(url, timeout_ms);
    if (!handle->connection)
        Py_CLEAR(handle);
    return (PyObject *)handle;
}

static PyObject *close_handle(PyObject *self, PyObject *Py_UNUSED(args))
{
    struct handle *handle = (struct handle *)self;
    handle->is_closed = true;
    close_if_due(handle);
    Py_RETURN_NONE;
}

static void deallocate(PyObject *self)
{
    Py_DECREF(close_handle(self, NULL));
    Py_TYPE(self)->tp_free(self);
}

static PyObject *bell(PyObject *self, PyObject *Py_UNUSED(args))
{
    struct handle *handle = (struct handle *)self;
    return handle_is_usable(handle) ? PyLong_FromLong(handle->connection->bell) : NULL;
}

static PyObject *is_full(PyObject *self, PyObject *Py_UNUSED(args))
{
    struct handle *handle = (struct handle *)self;
    return handle_is_usable(handle) ? PyBool_FromLong(window_is_full(handle->connection)) : NULL;
}

static PyObject *take_finished(PyObject *self, PyObject *Py_UNUSED(args))
{
    struct handle *handle = (struct handle *)self;
    if (!handle_is_usable(handle))
        return NULL;
    struct connection *connection = handle->connection;
    eventfd_t rings;
    (void)eventfd_read(connection->bell, &rings);
    pthread_mutex_lock(&connection->lock);
    u64_vector tokens = connection->finished;
    connection->finished = (u64_vector){0};
    pthread_mutex_unlock(&connection->lock);

    PyObject *list = PyList_New((Py_ssize_t)tokens.count);
    for (size_t i = 0; list && i < tokens.count; i++) {
        PyObject *token = PyLong_FromUnsignedLongLong(tokens.items[i]);
        PyList_SET_ITEM(list, (Py_ssize_t)i, token);
        if (!token)
            Py_CLEAR(list);
    }
    vector_free(&tokens);
    return list;
}

static PyMethodDef methods[] = {
    {"close", close_handle, METH_NOARGS},
    {"bell", bell, METH_NOARGS},
    {"is_full", is_full, METH_NOARGS},
    {"take_finished", take_finished, METH_NOARGS},
    {0},
};

PyTypeObject handle_type = {
    PyVarObject_HEAD_INIT(NULL, 0) "cutlog._native.Handle",
    .tp_basicsize = sizeof(struct handle),
    .tp_new = create,
    .tp_dealloc = deallocate,
    .tp_methods = methods,
};
