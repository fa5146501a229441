#include "steps/span_runs.h"

namespace streamtok {
namespace {

bool equal(Span a, Span b) { return a.start == b.start && a.end == b.end; }

}  // namespace

void SpanRuns::clear() {
  runs_.clear();
  size_ = groups_ = open_width_ = recent_ = 0;
}

void SpanRuns::append(Span span, size_t bytes) {
  if (!equal(span, open_span_)) close_group();
  open_span_ = span;
  open_width_ += bytes;
}

void SpanRuns::close_group() {
  if (!open_width_) return;
  if (!groups_ || runs_.end()[-1].width != open_width_ ||
      !equal(runs_.end()[-1].span(groups_), open_span_)) {
    runs_.push_back({size_, open_width_, open_span_});
    groups_ = 0;
  }
  ++groups_;
  size_ += std::exchange(open_width_, 0);
}

void SpanRuns::append(const SpanRuns& source, const u8* start, const u8* end) {
  constexpr u32 kManyGroups = 8;  // fewer may go on with the last run
  for (u32 at = start - source.text_, stop = end - source.text_; at < stop;) {
    const Run* run = source.find(at);
    const u32 group = (at - run->start) / run->width, passed = (at - run->start) % run->width;
    const u32 left = std::min(stop, run[1].start) - at;
    if (!passed && left / kManyGroups >= run->width) {
      close_group();
      runs_.push_back({size_, run->width, run->span(group)});
      groups_ = left / run->width;
      size_ += groups_ * run->width;
      at += groups_ * run->width;
    } else {
      const u32 bytes = std::min(left, run->width - passed);
      append(run->span(group), bytes);
      at += bytes;
    }
  }
}

void SpanRuns::close(const u8* text) {
  close_group();
  runs_.push_back({size_, 0, {}});
  text_ = text;
}

const SpanRuns::Run* SpanRuns::find(u32 offset) const {
  const Run *first = runs_.data(), *run = first + recent_;
  if (offset >= run[1].start) ++run;
  if (offset < run->start || offset >= run[1].start) {
    const auto is_before = [](u32 at, const Run& run) { return at < run.start; };
    run = std::upper_bound(first, first + runs_.size(), offset, is_before) - 1;
  }
  recent_ = run - first;
  return run;
}

Span SpanRuns::at(const u8* byte) const {
  const u32 offset = byte - text_;
  const Run* run = find(offset);
  return run->span((offset - run->start) / run->width);
}

}  // namespace streamtok
