#include "client/python/native/native.h"

PyTypeObject *record_class, *event_class;
static PyObject *error_for, *closed_error;

PyObject *raise_status(cutlog_status status, const char *message, uint64_t position)
{
    /* A long message may have been cut within a character. */
    PyObject *error = PyObject_CallFunction(
        error_for, "iNK", (int)status,
        PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace"), position);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

PyObject *raise_closed(const char *what)
{
    return PyErr_Format(closed_error, "the %s is closed", what);
}

static PyObject *import_from(const char *module_name, const char *name)
{
    PyObject *module = PyErr_Occurred() ? NULL : PyImport_ImportModule(module_name);
    PyObject *value = module ? PyObject_GetAttrString(module, name) : NULL;
    Py_XDECREF(module);
    return value;
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "cutlog._native", .m_size = -1,
                                     .m_methods = requests};
    record_class = (PyTypeObject *)import_from("cutlog.values", "Record");
    event_class = (PyTypeObject *)import_from("cutlog.values", "Event");
    error_for = import_from("cutlog.errors", "error_for");
    closed_error = import_from("cutlog.errors", "ClosedError");
    PyObject *module = closed_error ? PyModule_Create(&definition) : NULL;
    if (!module || PyModule_AddFunctions(module, waiting_requests) < 0 ||
        PyModule_AddFunctions(module, conversions) < 0 ||
        PyModule_AddType(module, &handle_type) < 0 || PyModule_AddType(module, &call_type) < 0 ||
        PyModule_AddType(module, &cursor_type) < 0) {
        Py_XDECREF(module);
        return NULL;
    }
    pthread_atfork(NULL, NULL, handle_count_fork);
    return module;
}
