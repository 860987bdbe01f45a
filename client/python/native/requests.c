/* The requests that the library can make without waiting. Each returns a Call. */
#include "client/python/native/native.h"

struct record_append {
    int shard;
    const cutlog_record *records;
    size_t count;
};

static cutlog_status start_append(cutlog *log, const void *request, void *context)
{
    const struct record_append *append = request;
    return cutlog_append_async(log, append->shard, append->records, append->count, call_on_appended,
                               context);
}

static PyObject *begin_append(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct handle *handle;
    unsigned long long token;
    PyObject *records, *call = NULL;
    struct record_append append;
    struct arguments kept = {0};
    if (PyArg_ParseTuple(args, "O!KOi", &handle_type, &handle, &token, &records, &append.shard) &&
        to_records(&kept, records, &append.records, &append.count))
        call = call_begin(handle, APPEND_RECORDS, start_append, &append, kept.bytes, token);
    arguments_free(&kept);
    return call;
}

static cutlog_status start_event_append(cutlog *log, const void *request, void *context)
{
    return cutlog_append_events_async(log, request, call_on_appended, context);
}

static PyObject *begin_event_append(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct handle *handle;
    unsigned long long token;
    PyObject *store, *events, *query, *after, *expected, *key, *upstream, *first, *position,
        *call = NULL;
    cutlog_condition condition;
    cutlog_event_append append = {0};
    struct arguments kept = {0};
    if (PyArg_ParseTuple(args, "O!KOOOOOOOOO", &handle_type, &handle, &token, &store, &events,
                         &query, &after, &expected, &key, &upstream, &first, &position) &&
        to_name(&kept, store, "a store's name", &append.store) &&
        to_events(&kept, events, &append.events, &append.count) &&
        (query == Py_None || to_query(&kept, query, &condition.query)) &&
        to_number(after, "after", &condition.after) && to_expectations(&kept, expected, &append) &&
        to_optional_name(&kept, key, "an idempotency key", &append.idempotency_key) &&
        to_optional_name(&kept, upstream, "an upstream's name", &append.upstream) &&
        to_number(first, "an upstream's position", &append.upstream_first) &&
        to_number(position, "an upstream's position", &append.upstream_position)) {
        append.condition = query == Py_None ? NULL : &condition;
        call = call_begin(handle, APPEND_EVENTS, start_event_append, &append, kept.bytes, token);
    }
    arguments_free(&kept);
    return call;
}

static cutlog_status start_event_read(cutlog *log, const void *request, void *context)
{
    return cutlog_read_events_async(log, request, call_on_read, context);
}

static PyObject *begin_event_read(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct handle *handle;
    unsigned long long token;
    PyObject *store, *query, *stream, *start, *limit, *call = NULL;
    int backwards, follow;
    cutlog_event_read read = {0};
    struct arguments kept = {0};
    if (PyArg_ParseTuple(args, "O!KOOOOOpp", &handle_type, &handle, &token, &store, &query, &stream,
                         &start, &limit, &backwards, &follow) &&
        to_name(&kept, store, "a store's name", &read.store) &&
        to_query(&kept, query, &read.query) &&
        to_optional_name(&kept, stream, "a stream", &read.stream) &&
        to_number(start, "start", &read.from) && to_number(limit, "limit", &read.limit)) {
        read.backwards = backwards;
        read.follow = follow;
        call = call_begin(handle, READ_EVENTS, start_event_read, &read, kept.bytes, token);
    }
    arguments_free(&kept);
    return call;
}

PyMethodDef requests[] = {
    {"begin_append", begin_append, METH_VARARGS},
    {"begin_event_append", begin_event_append, METH_VARARGS},
    {"begin_event_read", begin_event_read, METH_VARARGS},
    {0},
};
