/* From Python's values to the library's. The library checks sizes and limits. */
#include "client/python/native/native.h"

#include "base/memory.h"

enum { FRAMING_BYTES = 16 };

static bool refuse(PyObject *value, const char *what, const char *wanted)
{
    PyErr_Format(PyExc_TypeError, "%s must be %s, not %s", what, wanted, Py_TYPE(value)->tp_name);
    return false;
}

static PyObject *keep(struct arguments *kept, PyObject *object)
{
    if (object)
        vector_push(&kept->objects, object);
    return object;
}

bool to_number(PyObject *value, const char *what, uint64_t *number)
{
    if (!PyLong_Check(value))
        return refuse(value, what, "an int");
    *number = PyLong_AsUnsignedLongLong(value);
    if (*number != UINT64_MAX || !PyErr_Occurred())
        return true;
    char message[128];
    (void)snprintf(message, sizeof message, "%s must be from 0 to 2**64 - 1", what);
    PyErr_Clear();
    raise_status(CUTLOG_INVALID, message, 0);
    return false;
}

bool to_name(struct arguments *kept, PyObject *value, const char *what, const char **name)
{
    if (!PyUnicode_Check(value))
        return refuse(value, what, "a str");
    Py_ssize_t size = 0;
    *name = PyUnicode_AsUTF8AndSize(value, &size);
    kept->bytes += (size_t)size + FRAMING_BYTES;
    if (*name && strlen(*name) == (size_t)size)
        return true;
    char message[128];
    (void)snprintf(message, sizeof message, "%s cannot contain %s", what,
                   *name ? "a NUL character" : "a surrogate: it must be UTF-8");
    PyErr_Clear();
    raise_status(CUTLOG_INVALID, message, 0);
    return false;
}

bool to_optional_name(struct arguments *kept, PyObject *value, const char *what, const char **name)
{
    *name = NULL;
    return value == Py_None || to_name(kept, value, what, name);
}

bool to_data(struct arguments *kept, PyObject *value, const void **data, size_t *size)
{
    if (!PyObject_CheckBuffer(value))
        return refuse(value, "data", "bytes");
    PyObject *bytes = PyBytes_Check(value) ? value : keep(kept, PyBytes_FromObject(value));
    if (!bytes)
        return false;
    *data = PyBytes_AS_STRING(bytes);
    *size = (size_t)PyBytes_GET_SIZE(bytes);
    kept->bytes += *size + FRAMING_BYTES;
    return true;
}

typedef bool converter(struct arguments *kept, PyObject *value, const char *what, void *converted);

/* Converts an iterable, through a tuple, which no other thread can change. NULL if it fails. */
static void *to_array(struct arguments *kept, PyObject *value, const char *what, converter *convert,
                      size_t item_size, size_t *count)
{
    if (PyUnicode_Check(value) || PyBytes_Check(value) ||
        (!Py_TYPE(value)->tp_iter && !PySequence_Check(value))) {
        PyErr_Format(PyExc_TypeError, "expected a list in which each is %s, not %s", what,
                     Py_TYPE(value)->tp_name);
        return NULL;
    }
    PyObject *items = keep(kept, PySequence_Tuple(value));
    if (!items)
        return NULL;
    *count = (size_t)PyTuple_GET_SIZE(items);
    char *array = allocate_zeroed(*count + 1, item_size);
    vector_push(&kept->arrays, array);
    for (size_t i = 0; i < *count; i++)
        if (!convert(kept, PyTuple_GET_ITEM(items, i), what, array + i * item_size))
            return NULL;
    return array;
}

/* Plain tuples pass for the named ones, as they are quicker to make. */
static bool has_fields(PyObject *value, const char *what, const char *class, Py_ssize_t count)
{
    return (PyTuple_Check(value) && PyTuple_GET_SIZE(value) >= count) || refuse(value, what, class);
}

static bool convert_name(struct arguments *kept, PyObject *value, const char *what, void *name)
{
    return to_name(kept, value, what, name);
}

bool to_names(struct arguments *kept, PyObject *value, const char *what, const char *const **names,
              size_t *count)
{
    *names = to_array(kept, value, what, convert_name, sizeof **names, count);
    return *names != NULL;
}

static bool convert_number(struct arguments *kept, PyObject *value, const char *what, void *number)
{
    (void)kept;
    return to_number(value, what, number);
}

bool to_numbers(struct arguments *kept, PyObject *value, const uint64_t **numbers, size_t *count)
{
    *numbers = to_array(kept, value, "a position", convert_number, sizeof **numbers, count);
    return *numbers != NULL;
}

static bool convert_record(struct arguments *kept, PyObject *value, const char *what, void *out)
{
    cutlog_record *record = out;
    return has_fields(value, what, "a Record", 3) &&
           to_name(kept, PyTuple_GET_ITEM(value, 0), "a topic", &record->topic) &&
           to_data(kept, PyTuple_GET_ITEM(value, 1), &record->data, &record->size) &&
           to_names(kept, PyTuple_GET_ITEM(value, 2), "a tag", &record->tags, &record->tag_count);
}

bool to_records(struct arguments *kept, PyObject *value, const cutlog_record **records,
                size_t *count)
{
    *records = to_array(kept, value, "a record", convert_record, sizeof **records, count);
    return *records != NULL;
}

static bool convert_event(struct arguments *kept, PyObject *value, const char *what, void *out)
{
    cutlog_event *event = out;
    return has_fields(value, what, "an Event", 3) &&
           to_name(kept, PyTuple_GET_ITEM(value, 0), "a type", &event->type) &&
           to_data(kept, PyTuple_GET_ITEM(value, 1), &event->data, &event->size) &&
           to_names(kept, PyTuple_GET_ITEM(value, 2), "a tag", &event->tags, &event->tag_count);
}

bool to_events(struct arguments *kept, PyObject *value, const cutlog_event **events, size_t *count)
{
    *events = to_array(kept, value, "an event", convert_event, sizeof **events, count);
    return *events != NULL;
}

static bool convert_item(struct arguments *kept, PyObject *value, const char *what, void *out)
{
    cutlog_item *item = out;
    return has_fields(value, what, "a Match", 2) &&
           to_names(kept, PyTuple_GET_ITEM(value, 0), "a type", &item->types, &item->type_count) &&
           to_names(kept, PyTuple_GET_ITEM(value, 1), "a tag", &item->tags, &item->tag_count);
}

bool to_query(struct arguments *kept, PyObject *value, cutlog_event_query *query)
{
    query->items =
        to_array(kept, value, "a query's item", convert_item, sizeof *query->items, &query->count);
    return query->items != NULL;
}

static bool convert_expectation(struct arguments *kept, PyObject *value, const char *what,
                                void *out)
{
    cutlog_expectation *expectation = out;
    return has_fields(value, what, "a pair", 2) &&
           to_name(kept, PyTuple_GET_ITEM(value, 0), "a stream", &expectation->stream) &&
           to_number(PyTuple_GET_ITEM(value, 1), "a version", &expectation->version);
}

bool to_expectations(struct arguments *kept, PyObject *value, cutlog_event_append *append)
{
    if (value == Py_None)
        return true;
    if (!PyDict_Check(value) && !PyObject_HasAttrString(value, "items"))
        return refuse(value, "the expected versions", "a mapping");
    PyObject *pairs = keep(kept, PyMapping_Items(value));
    if (pairs)
        append->expectations = to_array(kept, pairs, "an expectation", convert_expectation,
                                        sizeof *append->expectations, &append->expectation_count);
    return append->expectations != NULL;
}

void arguments_free(struct arguments *kept)
{
    vector_each (object, &kept->objects)
        Py_DECREF(*object);
    vector_each (array, &kept->arrays)
        free(*array);
    vector_free(&kept->objects);
    vector_free(&kept->arrays);
}
