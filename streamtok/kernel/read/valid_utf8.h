// Checks long runs of UTF-8.
#pragma once

#include "base/types.h"

namespace streamtok::read {

bool valid_utf8(const u8* at, size_t size);

}  // namespace streamtok::read
