#include "decode.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <stdexcept>

namespace streamtok::decode {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

struct Flaw {
  size_t at;
  size_t size;  // 0 if there is none
};

// Finds the first maximal part of `text` that no UTF-8 character could start with or complete.
Flaw first_flaw(std::string_view text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  const size_t size = text.size();
  size_t at = 0;
  while (at < size) {
    const uint8_t lead = bytes[at];
    if (lead < 0x80) {
      uint64_t word = 0x80;
      if (size - at >= sizeof word) std::memcpy(&word, bytes + at, sizeof word);
      at += word & 0x8080808080808080 ? 1 : sizeof word;
      continue;
    }
    if (lead < 0xC2 || lead > 0xF4) return {at, 1};
    // The second byte rules out overlong forms, surrogates and code points past the last.
    uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    const size_t length = 2 + (lead >= 0xE0) + (lead >= 0xF0);
    for (size_t i = 1; i < length; ++i, low = 0x80, high = 0xBF) {
      if (at + i == size || bytes[at + i] < low || bytes[at + i] > high) return {at, i};
    }
    at += length;
  }
  return {size, 0};
}

void append_repaired(std::string_view text, Text& out) {
  while (!text.empty()) {
    const Flaw flaw = first_flaw(text);
    out.append(text.substr(0, flaw.at));
    if (flaw.size) out.append(kReplacement);
    text.remove_prefix(flaw.at + flaw.size);
  }
}

void append_edited(std::string_view text, const Edit& edit, Text& out) {
  const std::string_view target = edit.target;
  const size_t size = target.size();
  if (edit.strips) {
    for (uint64_t n = edit.left; n && text.substr(0, size) == target; --n) text.remove_prefix(size);
    for (uint64_t n = edit.right; n && text.size() >= size; --n) {
      if (text.substr(text.size() - size) != target) break;
      text.remove_suffix(size);
    }
  } else {
    for (size_t at; (at = text.find(target)) != text.npos; text.remove_prefix(at + size)) {
      out.append(text.substr(0, at));
      out.append(edit.replacement);
    }
  }
  out.append(text);
}

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

}  // namespace

void Text::append(std::string_view bytes) {
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(room(bytes.size())));
  size_ += bytes.size();
}

void Text::reallocate(size_t capacity) {
  auto* moved = static_cast<uint8_t*>(std::realloc(data_.get(), capacity));
  if (!moved) throw std::bad_alloc();
  data_.release();
  data_.reset(moved);
  capacity_ = capacity;
}

Decoder::Decoder(Rules rules) : rules_(std::move(rules)) {
  for (const auto& list : rules_.lists) {
    require(list.size() == rules_.kinds.size(), "every list needs one entry for each id");
    auto& table = tables_.emplace_back(list.size());
    for (size_t id = 0; id < list.size(); ++id) {
      Slot& slot = table[id];
      slot.kind = rules_.kinds[id];
      if (list[id].size() <= sizeof slot.bytes) {
        slot.size = static_cast<uint8_t>(list[id].copy(slot.bytes, sizeof slot.bytes));
      } else {
        const size_t index = long_tokens_.size();
        std::memcpy(slot.bytes, &index, sizeof index);
        slot.size = Slot::kLong;
        long_tokens_.emplace_back(list[id]);
      }
    }
  }
  rules_.lists.clear();
  for (uint8_t list : rules_.list_of_place) require(list < tables_.size(), "a place has no list");
  for (const auto* edits : {&rules_.first_run_edits, &rules_.run_edits, &rules_.row_edits}) {
    for (const Edit& edit : *edits) require(!edit.target.empty(), "an edit has no target");
  }
}

// The state of one call.
class Decoder::Writer {
 public:
  Writer(const Decoder& decoder, bool skip_special, Text& out)
      : decoder_(decoder),
        rules_(decoder.rules_),
        wanted_(skip_special ? kOrdinary : kOrdinary | kSpecial),
        out_(out) {}

  template <class Id>
  void write_row(const Id* begin, const Id* end) {
    const size_t start = out_.size();
    const auto kept = [&](Id id) {
      const auto index = static_cast<uint64_t>(id);
      return index < rules_.kinds.size() && rules_.kinds[index] & wanted_;
    };
    while (begin < end && !kept(*begin)) ++begin;
    while (begin < end && !kept(end[-1])) --end;
    if (end - begin == 1) {
      write_tokens(begin, end, kFirst | kLast);
    } else if (begin < end) {
      write_tokens(begin, begin + 1, kFirst);
      write_tokens(begin + 1, end - 1, kMiddle);
      write_tokens(end - 1, end, kLast);
    }
    finish_run();
    if (rules_.repair_utf8) {
      const Flaw flaw = first_flaw(out_.from(start));
      if (flaw.size) append_repaired(take_from(start + flaw.at), out_);
    }
    edit_from(start, rules_.row_edits);
  }

 private:
  template <class Id>
  void write_tokens(const Id* begin, const Id* end, int place) {
    const std::vector<Slot>& table = decoder_.tables_[rules_.list_of_place[place]];
    for (const Id* at = begin; at < end; ++at) {
      const auto id = static_cast<uint64_t>(*at);  // a negative id becomes too large
      if (id >= table.size() || !(table[id].kind & wanted_)) continue;
      const Slot& slot = table[id];
      if (slot.kind & kByte) {
        if (run_.empty()) run_opens_row_ = place & kFirst;
        run_ += bytes_of(slot);
        continue;
      }
      if (!run_.empty()) finish_run();
      if (slot.size == Slot::kLong) {
        out_.append(bytes_of(slot));
      } else {
        std::memcpy(out_.room(sizeof slot), &slot, sizeof slot);
        out_.resize(out_.size() + slot.size);
      }
    }
  }

  std::string_view bytes_of(const Slot& slot) const {
    if (slot.size != Slot::kLong) return {slot.bytes, slot.size};
    size_t index;
    std::memcpy(&index, slot.bytes, sizeof index);
    return decoder_.long_tokens_[index];
  }

  void finish_run() {
    if (run_.empty()) return;
    const bool valid = first_flaw(run_).size == 0;
    for (size_t piece = 0; piece < (valid ? 1 : run_.size()); ++piece) {
      const size_t start = out_.size();
      out_.append(valid ? std::string_view(run_) : kReplacement);
      edit_from(start, run_opens_row_ && piece == 0 ? rules_.first_run_edits : rules_.run_edits);
    }
    run_.clear();
  }

  void edit_from(size_t start, const std::vector<Edit>& edits) {
    for (const Edit& edit : edits) append_edited(take_from(start), edit, out_);
  }

  // Moves the end of the output aside, to be written back in another form.
  std::string_view take_from(size_t start) {
    aside_ = out_.from(start);
    out_.resize(start);
    return aside_;
  }

  const Decoder& decoder_;
  const Rules& rules_;
  const int wanted_;
  Text& out_;
  std::string run_;
  bool run_opens_row_ = false;
  std::string aside_;
};

template <class Id>
Rows Decoder::decode(const Id* ids, size_t count, const std::vector<int64_t>& starts,
                     bool skip_special) const {
  require(!starts.empty() && starts.front() >= 0 && std::is_sorted(starts.begin(), starts.end()) &&
              static_cast<uint64_t>(starts.back()) <= count,
          "the starts of rows must ascend and lie within the ids");
  Rows rows;
  rows.text.room(4 * static_cast<size_t>(starts.back() - starts.front()));
  rows.starts.reserve(starts.size());
  rows.starts.push_back(0);
  Writer writer(*this, skip_special, rows.text);
  for (size_t row = 0; row + 1 < starts.size(); ++row) {
    writer.write_row(ids + starts[row], ids + starts[row + 1]);
    rows.starts.push_back(static_cast<int64_t>(rows.text.size()));
  }
  rows.text.shrink();
  return rows;
}

template Rows Decoder::decode(const int32_t*, size_t, const std::vector<int64_t>&, bool) const;
template Rows Decoder::decode(const int64_t*, size_t, const std::vector<int64_t>&, bool) const;

}  // namespace streamtok::decode
