// Measures stretches of one row in the unit of its offsets.
#pragma once

#include "steps/flow.h"

namespace streamtok {

// Every token in a run of spaces may have swallowed the rest of the run. Such stretches share their
// end, so each is measured by what it lacks of the last, and the run is read only once more.
class Ruler {
 public:
  Ruler(Unit unit, const u8* row) : unit_(unit), start_(row), end_(row) {}

  int32_t operator()(const u8* start, const u8* end) {
    if (unit_ != Unit::kChar) return end - start;
    if (end < end_ || (end == end_ && start < start_)) return utf8::count(start, end - start);
    chars_ = end == end_ ? chars_ - utf8::count(start_, start - start_)
                         : utf8::count(start, end - start);
    start_ = start, end_ = end;
    return chars_;
  }

 private:
  const Unit unit_;
  const u8 *start_, *end_;  // the last stretch of those that reach furthest
  size_t chars_ = 0;
};

}  // namespace streamtok
