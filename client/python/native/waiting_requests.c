/* The requests in which the library waits, deaf to signals: see _workers.py. */
#include "client/python/native/native.h"

struct request {
    cutlog *log;
    PyObject *const *args; /* After the handle. */
    struct arguments kept;
};

/* Makes the library's call. False, with an exception, if it fails. */
#define SUCCEEDS(call)                                                                             \
    __extension__({                                                                                \
        cutlog_status status_;                                                                     \
        WITHOUT_GIL(status_ = (call));                                                             \
        if (status_ != CUTLOG_OK)                                                                  \
            raise_status(status_, cutlog_error(), 0);                                              \
        status_ == CUTLOG_OK;                                                                      \
    })

static bool name_at(struct request *request, int at, const char *what, const char **name)
{
    return to_name(&request->kept, request->args[at], what, name);
}

static bool topic_at(struct request *request, int at, const char **topic)
{
    return to_optional_name(&request->kept, request->args[at], "a topic", topic);
}

static bool position_at(struct request *request, int at, uint64_t *position)
{
    return to_number(request->args[at], "a position", position);
}

static PyObject *none_if(bool ok)
{
    return ok ? Py_NewRef(Py_None) : NULL;
}

/* Frees them. */
static PyObject *list_of_records(cutlog_record *records, size_t count)
{
    struct batch batch = {0};
    for (size_t i = 0; i < count; i++)
        batch_add_record(&batch, &records[i]);
    free(records);
    return batch_take(&batch, record_class);
}

static PyObject *append(struct request *request)
{
    const cutlog_record *records;
    size_t count;
    int shard;
    uint64_t position;
    return to_records(&request->kept, request->args[0], &records, &count) &&
                   PyArg_Parse(request->args[1], "i", &shard) &&
                   SUCCEEDS(cutlog_append(request->log, shard, records, count, &position))
               ? PyLong_FromUnsignedLongLong(position)
               : NULL;
}

static PyObject *flush(struct request *request)
{
    return none_if(SUCCEEDS(cutlog_flush(request->log)));
}

static PyObject *tail(struct request *request)
{
    uint64_t last;
    return SUCCEEDS(cutlog_tail(request->log, &last)) ? PyLong_FromUnsignedLongLong(last) : NULL;
}

static PyObject *trim(struct request *request)
{
    const char *topic;
    uint64_t before;
    return none_if(topic_at(request, 0, &topic) && position_at(request, 1, &before) &&
                   SUCCEEDS(cutlog_trim(request->log, topic, before)));
}

static PyObject *read_at(struct request *request)
{
    const uint64_t *positions;
    size_t count;
    cutlog_record *records = NULL;
    return to_numbers(&request->kept, request->args[0], &positions, &count) &&
                   (count == 0 || SUCCEEDS(cutlog_read(request->log, positions, count, &records)))
               ? list_of_records(records, count)
               : NULL;
}

static PyObject *find_by_tag(struct request *request)
{
    const char *topic, *tag;
    uint64_t position;
    cutlog_record *record;
    __typeof__(cutlog_next_by_tag) *find =
        request->args[3] == Py_True ? cutlog_previous_by_tag : cutlog_next_by_tag;
    return topic_at(request, 0, &topic) && name_at(request, 1, "a tag", &tag) &&
                   position_at(request, 2, &position) &&
                   SUCCEEDS(find(request->log, topic, tag, position, &record))
               ? list_of_records(record, 1)
               : NULL;
}

static PyObject *subscribe(struct request *request)
{
    PyObject *const *args = request->args;
    cutlog_query query = {
        .follow = args[6] == Py_True, .system = args[7] == Py_True, .hold = args[8] == Py_True};
    cutlog_subscription *subscription;
    if (!topic_at(request, 0, &query.topic) ||
        !to_names(&request->kept, args[1], "a tag", &query.tags, &query.tag_count) ||
        !position_at(request, 2, &query.from) || !PyArg_Parse(args[3], "L", &query.since) ||
        !PyArg_Parse(args[4], "L", &query.until) ||
        !to_optional_name(&request->kept, args[5], "a consumer's name", &query.consumer) ||
        !SUCCEEDS(cutlog_subscribe(request->log, &query, &subscription)))
        return NULL;
    struct handle *handle = (struct handle *)args[-1];
    handle->users++;
    return cursor_create(handle, subscription, NULL);
}

static PyObject *seek_consumer(struct request *request)
{
    const char *name;
    uint64_t position;
    return none_if(name_at(request, 0, "a consumer's name", &name) &&
                   position_at(request, 1, &position) &&
                   SUCCEEDS(cutlog_seek_consumer(request->log, name, position)));
}

static PyObject *delete_consumer(struct request *request)
{
    const char *name;
    return none_if(name_at(request, 0, "a consumer's name", &name) &&
                   SUCCEEDS(cutlog_delete_consumer(request->log, name)));
}

static PyObject *upstream_position(struct request *request)
{
    const char *store, *upstream;
    uint64_t position;
    return name_at(request, 0, "a store's name", &store) &&
                   name_at(request, 1, "an upstream's name", &upstream) &&
                   SUCCEEDS(cutlog_upstream_position(request->log, store, upstream, &position))
               ? PyLong_FromUnsignedLongLong(position)
               : NULL;
}

static PyObject *save_aggregate(struct request *request)
{
    const char *store, *name;
    cutlog_aggregate aggregate;
    return none_if(name_at(request, 0, "a store's name", &store) &&
                   name_at(request, 1, "a snapshot's name", &name) &&
                   to_number(request->args[2], "an event's number", &aggregate.number) &&
                   to_data(&request->kept, request->args[3], &aggregate.data, &aggregate.size) &&
                   SUCCEEDS(cutlog_save_aggregate(request->log, store, name, &aggregate)));
}

static PyObject *load_aggregate(struct request *request)
{
    const char *store, *name;
    cutlog_aggregate *aggregate;
    if (!name_at(request, 0, "a store's name", &store) ||
        !name_at(request, 1, "a snapshot's name", &name) ||
        !SUCCEEDS(cutlog_load_aggregate(request->log, store, name, &aggregate)))
        return NULL;
    PyObject *pair =
        Py_BuildValue("Ky#", aggregate->number, aggregate->data, (Py_ssize_t)aggregate->size);
    free(aggregate);
    return pair;
}

static PyObject *partitions(struct request *request)
{
    cutlog_partition *all;
    size_t count;
    if (!SUCCEEDS(cutlog_partitions(request->log, &all, &count)))
        return NULL;
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        const cutlog_partition *one = &all[i];
        PyObject *item = Py_BuildValue(
            "sssiiiNNKKK", one->table, one->low, one->high, one->owner, one->standby, one->target,
            PyBool_FromLong(one->owner_is_ready), PyBool_FromLong(one->standby_is_ready), one->load,
            one->bytes, one->checkpoint);
        PyList_SET_ITEM(list, (Py_ssize_t)i, item);
        if (!item)
            Py_CLEAR(list);
    }
    free(all);
    return list;
}

/* Keeps the client open, and the arguments alive, while it runs. */
static PyObject *run(PyObject *(*function)(struct request *), PyObject *args, Py_ssize_t count)
{
    PyObject **items = PySequence_Fast_ITEMS(args);
    if (PyTuple_GET_SIZE(args) != count + 1 || !Py_IS_TYPE(items[0], &handle_type))
        return PyErr_Format(PyExc_TypeError, "expected a handle and %zd arguments", count);
    struct handle *handle = (struct handle *)items[0];
    if (!handle_enter(handle))
        return NULL;
    struct request request = {handle->connection->log, items + 1};
    PyObject *result = function(&request);
    arguments_free(&request.kept);
    handle_leave(handle);
    return result;
}

#define REQUESTS(X)                                                                                \
    X(append, 2)                                                                                   \
    X(flush, 0)                                                                                    \
    X(tail, 0)                                                                                     \
    X(trim, 2)                                                                                     \
    X(read_at, 1)                                                                                  \
    X(find_by_tag, 4)                                                                              \
    X(subscribe, 9)                                                                                \
    X(seek_consumer, 2)                                                                            \
    X(delete_consumer, 1)                                                                          \
    X(upstream_position, 2)                                                                        \
    X(save_aggregate, 4)                                                                           \
    X(load_aggregate, 2)                                                                           \
    X(partitions, 0)

#define DEFINE(name, count)                                                                        \
    static PyObject *run_##name(PyObject *Py_UNUSED(module), PyObject *args)                       \
    {                                                                                              \
        return run(name, args, count);                                                             \
    }
REQUESTS(DEFINE)

#define LIST(name, count) {#name, run_##name, METH_VARARGS},
PyMethodDef waiting_requests[] = {REQUESTS(LIST){0}};
