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

// Finds the lines that are not blank. They end at LF, CR or CRLF.
Cut cut_lines(const u8* data, size_t size);

// Finds the texts between separators that are not blank, less the blank lines around them.
Cut cut_separated(const u8* data, size_t size, string_view separator, bool last);

// Finds JSON values that follow each other, alone or in arrays, by their brackets and quotes alone.
Cut cut_values(const u8* data, size_t size, bool in_array);

// Copies the records into a column of strings.
Column gather(const u8* data, const u32* records, size_t count);

}  // namespace streamtok::read
