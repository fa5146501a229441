// Encodes the body of a Parquet data page (version 1) for a column of ids or of offsets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace streamtok {

// Encodes rows of the type list<int32>, or list<pair of int32> if `pairs`, in which everything is
// declared optional but only a row may be null. Row i has `lengths[i]` items, or is null if that is
// negative. Throws std::invalid_argument unless the items add up to `count` values.
// If `continued`, the first row began in the page before.
std::vector<uint8_t> parquet_page(const int32_t* values, size_t count, const int64_t* lengths,
                                  size_t rows, bool pairs, bool continued);

}  // namespace streamtok
