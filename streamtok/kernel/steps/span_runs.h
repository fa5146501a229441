// Records where each byte of a long text came from, in far less memory than a span for each.
#pragma once

#include "base/buffer.h"

namespace streamtok {

// The reference puts a row's prefix before whatever has offset 0, even where offsets have drifted.
// Exact offsets must not change ids, so this bit of a start marks a span that would have drifted to
// 0.
constexpr int32_t kSeemsFirst = 1 << 30;
inline bool seems_first(Span span) { return !span.start || span.start & kSeemsFirst; }

// Stores spans as runs. Neighbouring bytes with one span are a group. A run is of groups of one
// width, whose spans are of one length and follow each other. Belongs to one thread, even for
// reading.
class SpanRuns {
 public:
  void clear();
  void append(Span span, size_t bytes);
  void append(const SpanRuns& source, const u8* start, const u8* end);
  // Ends the appending, and says where the text now lies.
  void close(const u8* text);

  Span at(const u8* byte) const;

 private:
  struct Run {
    u32 start, width;
    Span first;

    Span span(u32 group) const {
      const int32_t shift = group * (first.end - (first.start & ~kSeemsFirst));
      return {first.start + shift, first.end + shift};
    }
  };

  void close_group();
  const Run* find(u32 offset) const;

  Buffer<Run> runs_;  // once closed, the last only marks the end
  u32 size_ = 0;      // of the text that they cover
  u32 groups_ = 0;    // in the last run
  Span open_span_{};
  u32 open_width_ = 0;
  const u8* text_ = nullptr;
  mutable size_t recent_ = 0;  // most look-ups are in the last run found, or the next
};

}  // namespace streamtok
