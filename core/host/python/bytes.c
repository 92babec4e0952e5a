/* Between arrays of Python's `bytes` and packed strings. This is the only part of the host that knows Python. */
#include <pyconfig.h>
#if !defined(Py_LIMITED_API) && !defined(Py_GIL_DISABLED)
#define Py_LIMITED_API 0x030b0000
#endif
#include <Python.h>

#include "host.h"

/* cffi has released the GIL, so each function takes it again. */

int64_t host_pack_strings(const void *objects, int64_t count, oprack_string *strings) {
  PyGILState_STATE gil = PyGILState_Ensure();
  int64_t i = 0;
  for (; i < count; i++) {
    char *data; /* A `bytes` ends with a hidden zero, as the ABI promises. */
    Py_ssize_t size;
    PyObject *item = ((PyObject *const *)objects)[i];
    if (!item || PyBytes_AsStringAndSize(item, &data, &size)) break;
    strings[i] = (oprack_string){data, size};
  }
  if (i < count) PyErr_Clear();
  PyGILState_Release(gil);
  return i < count ? i : -1;
}

int32_t host_unpack_strings(const void *strings, int64_t count, void *objects) {
  PyGILState_STATE gil = PyGILState_Ensure();
  int64_t i = 0;
  for (; i < count; i++) {
    oprack_string string = ((const oprack_string *)strings)[i];
    PyObject *item = PyBytes_FromStringAndSize(string.data, (Py_ssize_t)string.size);
    if (!item) break;
    PyObject *old = ((PyObject **)objects)[i];
    ((PyObject **)objects)[i] = item;
    Py_XDECREF(old);
  }
  if (i < count) PyErr_Clear();
  PyGILState_Release(gil);
  return i == count;
}
