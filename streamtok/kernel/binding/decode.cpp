#include "binding/arrays.h"

void streamtok::bind_decode(nb::module_&) {}
