/* What the library reads is valid only until its next call, so it is copied, and many at a time
 * become objects under one hold of the GIL. Each copy is: name, data, tags, numbers. */
#include "client/python/native/native.h"

#include "base/fields.h"

enum { RECORD_NUMBERS = 2, EVENT_NUMBERS = 3 };

static void add(struct batch *batch, const char *name, struct slice data, const char *const *tags,
                size_t tag_count)
{
    put_string(&batch->bytes, name);
    put_sized(&batch->bytes, data);
    put_u8(&batch->bytes, (uint8_t)tag_count);
    for (size_t i = 0; i < tag_count; i++)
        put_string(&batch->bytes, tags[i]);
    batch->count++;
}

void batch_add_record(struct batch *batch, const cutlog_record *record)
{
    add(batch, record->topic, slice_borrow(record->data, record->size), record->tags,
        record->tag_count);
    put_u64(&batch->bytes, record->position);
    put_u64(&batch->bytes, (uint64_t)record->time);
}

void batch_add_event(struct batch *batch, const cutlog_event *event)
{
    add(batch, event->type, slice_borrow(event->data, event->size), event->tags, event->tag_count);
    put_u64(&batch->bytes, event->number);
    put_u64(&batch->bytes, event->position);
    put_u64(&batch->bytes, event->version);
}

/* Neighbours often share their name and first tag, and then share the objects too. */
struct repeat {
    const char *text;
    PyObject *object; /* Borrowed from an earlier item. */
};

static PyObject *take_text(struct fields *fields, struct repeat *last)
{
    const char *text = take_string(fields);
    if (last->object && strcmp(text, last->text) == 0)
        return Py_NewRef(last->object);
    *last = (struct repeat){text, PyUnicode_FromString(text)};
    return last->object;
}

static bool set_item(PyObject *tuple, Py_ssize_t at, PyObject *item)
{
    PyTuple_SET_ITEM(tuple, at, item);
    return item != NULL;
}

/* They hold no cycles, and the collector would otherwise walk every one of a long read. */
static PyObject *untracked(PyObject *tuple)
{
    if (tuple)
        PyObject_GC_UnTrack(tuple);
    return tuple;
}

static PyObject *take_tags(struct fields *fields, struct repeat *first_tag)
{
    Py_ssize_t count = take_u8(fields);
    PyObject *tags = PyTuple_New(count);
    for (Py_ssize_t i = 0; tags && i < count; i++)
        if (!set_item(tags, i, take_text(fields, i == 0 ? first_tag : &(struct repeat){0})))
            Py_CLEAR(tags);
    return count > 0 ? untracked(tags) : tags;
}

static PyObject *take_data(struct fields *fields)
{
    struct slice data = take_sized(fields);
    return PyBytes_FromStringAndSize((const char *)data.data, (Py_ssize_t)data.size);
}

static PyObject *take_item(struct fields *fields, PyTypeObject *class, struct repeat repeats[2])
{
    Py_ssize_t count = 3 + (class == event_class ? EVENT_NUMBERS : RECORD_NUMBERS);
    PyObject *values = PyTuple_New(count);
    bool ok = values && set_item(values, 0, take_text(fields, &repeats[0])) &&
              set_item(values, 1, take_data(fields)) &&
              set_item(values, 2, take_tags(fields, &repeats[1]));
    for (Py_ssize_t i = 3; ok && i < count; i++)
        ok = set_item(values, i, PyLong_FromUnsignedLongLong(take_u64(fields)));
    /* tuple.__new__(class, values), which passes by the named tuple's constructor in Python. */
    PyObject *arguments = ok ? PyTuple_Pack(1, values) : NULL;
    PyObject *item = arguments ? PyTuple_Type.tp_new(class, arguments, NULL) : NULL;
    Py_XDECREF(arguments);
    Py_XDECREF(values);
    return untracked(item);
}

PyObject *batch_take(struct batch *batch, PyTypeObject *class)
{
    struct fields fields = {slice_of(&batch->bytes)};
    struct repeat repeats[2] = {0};
    PyObject *list = PyList_New((Py_ssize_t)batch->count);
    for (size_t i = 0; list && i < batch->count; i++) {
        PyObject *item = take_item(&fields, class, repeats);
        PyList_SET_ITEM(list, (Py_ssize_t)i, item);
        if (!item)
            Py_CLEAR(list);
    }
    vector_free(&batch->bytes);
    batch->count = 0;
    return list;
}
