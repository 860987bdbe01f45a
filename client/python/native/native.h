/* cutlog._native: libcutlog's calls, with Python's values. _native.pyi is its interface.
 *
 * The GIL is released around every call into the library, and the library's thread never takes it.
 * In a forked child nothing that came from the parent is touched, or freed. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <pthread.h>

#include "base/vector.h"
#include "client/cutlog.h"

/* Runs a statement, which must not touch Python's objects. */
#define WITHOUT_GIL(...)                                                                           \
    do {                                                                                           \
        PyThreadState *thread_ = PyEval_SaveThread();                                              \
        __VA_ARGS__;                                                                               \
        PyEval_RestoreThread(thread_);                                                             \
    } while (0)

/* module.c */

PyMODINIT_FUNC PyInit__native(void);

extern PyTypeObject *record_class, *event_class;

/* These set the exception, and return NULL. `position` is the first left after a trim, or 0. */
PyObject *raise_status(cutlog_status status, const char *message, uint64_t position);
PyObject *raise_closed(const char *what);

/* handle.c */

/* The part of a handle that callbacks use. It lasts until the client is closed. */
struct connection {
    cutlog *log;
    int bell; /* An eventfd that rings when `finished` gets its first token. */
    pthread_mutex_t lock;
    pthread_cond_t has_room;
    size_t weight; /* Of the calls in flight. */
    u64_vector finished;
};

/* The client is closed once the handle is, and its last user has left. */
struct handle {
    PyObject ob_base;
    struct connection *connection;
    size_t users;
    unsigned forks;
    bool is_closed;
};

extern PyTypeObject handle_type;

void handle_count_fork(void);
bool handle_is_inherited(const struct handle *handle);
/* False, with an exception, if it is closed or inherited. */
bool handle_is_usable(const struct handle *handle);
bool handle_enter(struct handle *handle);
void handle_leave(struct handle *handle);

/* arguments.c */

/* Keeps converted arguments alive and unchanged while the GIL is released. All zero is empty. */
struct arguments {
    VECTOR(PyObject *) objects;
    VECTOR(void *) arrays;
    size_t bytes; /* Of all the names and data, with some for framing. */
};

/* Each returns false, with an exception that mentions `what`, if the value is not of its kind. */
bool to_number(PyObject *value, const char *what, uint64_t *number);
bool to_name(struct arguments *kept, PyObject *value, const char *what, const char **name);
bool to_optional_name(struct arguments *kept, PyObject *value, const char *what, const char **name);
bool to_names(struct arguments *kept, PyObject *value, const char *what, const char *const **names,
              size_t *count);
bool to_data(struct arguments *kept, PyObject *value, const void **data, size_t *size);
bool to_numbers(struct arguments *kept, PyObject *value, const uint64_t **numbers, size_t *count);
bool to_records(struct arguments *kept, PyObject *value, const cutlog_record **records,
                size_t *count);
bool to_events(struct arguments *kept, PyObject *value, const cutlog_event **events, size_t *count);
bool to_query(struct arguments *kept, PyObject *value, cutlog_event_query *query);
bool to_expectations(struct arguments *kept, PyObject *value, cutlog_event_append *append);
void arguments_free(struct arguments *kept);

/* batch.c */

/* Copies of records or events, made without the GIL. All zero is empty. */
struct batch {
    byte_vector bytes;
    size_t count;
};

void batch_add_record(struct batch *batch, const cutlog_record *record);
void batch_add_event(struct batch *batch, const cutlog_event *event);
/* Gives a list of `record_class` or `event_class`, and frees the batch. */
PyObject *batch_take(struct batch *batch, PyTypeObject *class);

/* call.c */

extern PyTypeObject call_type;

/* Starts one of the library's asynchronous calls, and passes `context` on to its callback. */
typedef cutlog_status call_starter(cutlog *log, const void *request, void *context);
cutlog_done call_on_appended;
cutlog_read_done call_on_read;

enum call_kind { APPEND_RECORDS, APPEND_EVENTS, READ_EVENTS };

/* Returns a Call, once there is room for it. A token other than 0 rings the bell when it ends. */
PyObject *call_begin(struct handle *handle, enum call_kind kind, call_starter *start,
                     const void *request, size_t bytes, uint64_t token);
bool window_is_full(struct connection *connection);

/* cursor.c */

extern PyTypeObject cursor_type;

/* Takes over one of the two, and the caller's use of the handle, even if it fails. */
PyObject *cursor_create(struct handle *handle, cutlog_subscription *records, cutlog_events *events);

/* requests.c and waiting_requests.c: functions of the module, whose first argument is a handle. */

extern PyMethodDef requests[], waiting_requests[];
/* stored_events.c */
extern PyMethodDef conversions[];
