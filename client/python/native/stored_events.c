/* Makes the eventsourcing library's objects from events, as cutlog/eventsourcing/_sequences.py lays
 * those out. The constructors of a frozen dataclass and a UUID take longer than all the rest of a
 * read, so the fields are set directly. */
#include "client/python/native/native.h"

#include "base/macros.h"

enum { TYPE, DATA, TAGS, NUMBER };
enum { ORIGINATOR_ID, ORIGINATOR_VERSION, TOPIC, STATE, ID, INT, IS_SAFE };

static const char *const field_names[] = {
    "originator_id", "originator_version", "topic", "state", "id", "int", "is_safe"};
static PyObject *fields[LENGTH(field_names)];

struct maker {
    PyTypeObject *class, *uuid_class;
    PyObject *safety;
    PyObject *originator_id; /* None for notifications, whose tags give it. */
};

/* Takes over the object and the value, either of which may be NULL after a failure. */
static PyObject *with_field(PyObject *object, int field, PyObject *value)
{
    if (object && (!value || PyObject_GenericSetAttr(object, fields[field], value) < 0))
        Py_CLEAR(object);
    Py_XDECREF(value);
    return object;
}

static PyObject *blank(PyTypeObject *class)
{
    PyObject *nothing = PyTuple_New(0);
    PyObject *object = nothing ? PyBaseObject_Type.tp_new(class, nothing, NULL) : NULL;
    Py_XDECREF(nothing);
    return object;
}

/* Only as str() spells one. */
static bool uuid_digits(const char *text, char digits[33])
{
    for (size_t at = 0; at < 36; at++) {
        bool is_dash = at == 8 || at == 13 || at == 18 || at == 23;
        bool is_digit =
            (text[at] >= '0' && text[at] <= '9') || (text[at] >= 'a' && text[at] <= 'f');
        if (is_dash ? text[at] != '-' : !is_digit)
            return false;
        if (!is_dash)
            *digits++ = text[at];
    }
    *digits = '\0';
    return text[36] == '\0';
}

static PyObject *originator_of(const struct maker *maker, const char *key, PyObject *tags)
{
    char digits[33];
    PyObject *last_tag = PyTuple_GET_ITEM(tags, PyTuple_GET_SIZE(tags) - 1);
    if (maker->originator_id != Py_None)
        return Py_NewRef(maker->originator_id);
    if (!uuid_digits(key, digits) || PyUnicode_CompareWithASCIIString(last_tag, "text-id") == 0)
        return PyUnicode_FromString(key);
    PyObject *uuid = with_field(blank(maker->uuid_class), INT, PyLong_FromString(digits, NULL, 16));
    return with_field(uuid, IS_SAFE, Py_NewRef(maker->safety));
}

static PyObject *make(const struct maker *maker, PyObject *event)
{
    PyObject *tags = Py_IS_TYPE(event, event_class) ? PyTuple_GET_ITEM(event, TAGS) : NULL;
    bool has_tags = tags && PyTuple_Check(tags) && PyTuple_GET_SIZE(tags) > 1;
    const char *tag = has_tags ? PyUnicode_AsUTF8(PyTuple_GET_ITEM(tags, 1)) : NULL;
    const char *colon = tag ? strchr(tag, ':') : NULL;
    char version[256];
    if (!colon || (size_t)(colon - tag) >= sizeof version)
        return PyErr_Format(PyExc_ValueError, "the store has an event that no recorder wrote");
    *(char *)mempcpy(version, tag, (size_t)(colon - tag)) = '\0';

    PyObject *made =
        with_field(blank(maker->class), ORIGINATOR_ID, originator_of(maker, colon + 1, tags));
    made = with_field(made, ORIGINATOR_VERSION, made ? PyLong_FromString(version, NULL, 10) : NULL);
    made = with_field(made, TOPIC, Py_NewRef(PyTuple_GET_ITEM(event, TYPE)));
    made = with_field(made, STATE, Py_NewRef(PyTuple_GET_ITEM(event, DATA)));
    return maker->originator_id == Py_None
               ? with_field(made, ID, Py_NewRef(PyTuple_GET_ITEM(event, NUMBER)))
               : made;
}

static PyObject *stored_events(PyObject *Py_UNUSED(module), PyObject *args)
{
    struct maker maker;
    PyObject *events;
    if (!PyArg_ParseTuple(args, "O!O!OO!O", &PyType_Type, &maker.class, &PyList_Type, &events,
                          &maker.originator_id, &PyType_Type, &maker.uuid_class, &maker.safety))
        return NULL;
    for (size_t i = 0; i < LENGTH(field_names); i++)
        if (!fields[i] && !(fields[i] = PyUnicode_InternFromString(field_names[i])))
            return NULL;
    PyObject *made = PyList_New(PyList_GET_SIZE(events));
    for (Py_ssize_t i = 0; made && i < PyList_GET_SIZE(made); i++) {
        PyObject *item = make(&maker, PyList_GET_ITEM(events, i));
        PyList_SET_ITEM(made, i, item);
        if (!item)
            Py_CLEAR(made);
    }
    return made;
}

PyMethodDef conversions[] = {{"stored_events", stored_events, METH_VARARGS}, {0}};
