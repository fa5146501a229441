// Checks the syntax of a JSON value without building it, as Python's parser would have to.
#pragma once

#include <string>

#include "read/json_scalars.h"

namespace streamtok::read {

class JsonSyntax {
 public:
  // As in every block, slack and a zero byte follow somewhere at or after `end`.
  JsonSyntax(const u8* start, const u8* end) : at_(start), end_(end) {}

  // Returns where the bytes stop being one value (their end, if it is cut short), or else null.
  const u8* fault() {
    std::string closers;
    for (;;) {
      if (closers.size() > kDeepest || (!closers.empty() && closers.back() == '}' && !key()))
        return at_;
      if (take('{')) {
        if (!take('}')) {
          closers += '}';
          continue;
        }
      } else if (take('[')) {
        if (!take(']')) {
          closers += ']';
          continue;
        }
      } else if (!(take('"') ? rest_of_string() : atom())) {
        return at_;
      }
      while (!closers.empty() && take(closers.back())) closers.pop_back();
      if (closers.empty()) return skip_space(), at_ < end_ ? at_ : nullptr;
      if (!take(',')) return at_;
    }
  }

 private:
  static constexpr size_t kDeepest = 1 << 20;  // far past what Python's parser follows

  void skip_space() {
    while (at_ < end_ && (*at_ == ' ' || *at_ == '\n' || *at_ == '\t' || *at_ == '\r')) ++at_;
  }

  bool take(u8 byte) { return skip_space(), at_ < end_ && *at_ == byte && ++at_; }

  bool key() { return take('"') && rest_of_string() && take(':'); }

  bool atom() {
    const u8* stop = at_ < end_ ? read_atom(at_) : nullptr;
    if (stop) at_ = std::min(stop, end_);
    return stop;
  }

  // Reads to the end of a string. Unlike `read_string`, it takes half a surrogate pair, as Python
  // does.
  bool rest_of_string() {
    for (; at_ < end_ && *at_ >= ' '; ++at_) {
      if (*at_ == '"') return ++at_;
      if (*at_ != '\\' || at_ + 1 == end_) continue;
      if (!kUnescaped[at_[1]] && (at_[1] != 'u' || read_hex(at_ + 2) > 0xFFFF)) return false;
      ++at_;
    }
    return false;
  }

  const u8* at_;
  const u8* const end_;
};

inline const u8* json_fault(const u8* start, const u8* end) {
  return JsonSyntax(start, end).fault();
}

}  // namespace streamtok::read
