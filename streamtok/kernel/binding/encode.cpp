#include "binding/arrays.h"

void streamtok::bind_encode(nb::module_&) {}
