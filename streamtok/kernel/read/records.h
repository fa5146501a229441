// Finds where the records of a block of bytes lie.
#pragma once

#include "read/column.h"

namespace streamtok::read {

struct Cut {
  static constexpr size_t kWidth = 3;

  void add(size_t start, size_t stop, size_t line) {
    u32* record = records.extend(kWidth);
    record[0] = start, record[1] = stop, record[2] = line;
  }

  Buffer<u32> records;  // the start, stop and first line of each
  size_t taken = 0;     // the bytes before a record that is not yet whole
  bool in_array = false;
};

// Lines that are not blank. They end at LF, CR or CRLF.
Cut cut_lines(const u8* data, size_t size);

// What lies between separators and is not blank, less the line ends and blank lines around it.
Cut cut_separated(const u8* data, size_t size, string_view separator, bool last);

// JSON values that follow each other, alone or in arrays. Only brackets and quotes are looked at.
Cut cut_values(const u8* data, size_t size, bool in_array);

Column gather(const u8* data, const u32* records, size_t count);

}  // namespace streamtok::read
