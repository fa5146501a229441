#include "binding/arrays.h"

void streamtok::bind_train(nb::module_&) {}
