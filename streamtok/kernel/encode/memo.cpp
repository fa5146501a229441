#include "encode/memo.h"

namespace streamtok {
namespace {

constexpr size_t kFirstBuckets = 256, kLargestSmallBuckets = 16 << 10;
constexpr size_t kFirstPageWords = 4 << 10, kLargestPageWords = 1 << 20;
constexpr size_t kOverreadWords = 8;  // far tokens are read eight at a time

Packing packing_for(int32_t largest_id) {
  const u32 id_bits = 32 - __builtin_clz(largest_id | 1);
  return {id_bits, std::min((32 - id_bits) / 2, 8u)};
}

}  // namespace

Memo::Memo(size_t max_bytes, int32_t largest_id, bool has_spans)
    : far_packing(packing_for(largest_id)),
      max_buckets_(std::max<size_t>(max_bytes * 4 / 7 / sizeof(Bucket), 1)),
      max_record_bytes_(max_bytes * 3 / 7),
      has_spans_(has_spans) {
  grow(kFirstBuckets);
}

void Memo::expect(size_t text_bytes) {
  const size_t buckets = std::min(text_bytes / 64, max_buckets_ / 16);
  if (buckets >= 2 * buckets_.size()) grow(buckets);
}

// Varied text has about one new chunk in 100 bytes. Past the bound, growing costs little in all.
void Memo::expect_in_all(size_t text_bytes) {
  const size_t buckets = std::min(text_bytes / 100, max_buckets_ * 5 / 8);
  if (buckets >= 2 * buckets_.size()) grow(buckets);
}

// The first touch of a page costs as much as several misses, so a large table grows in place, into
// pages that it has reserved. It is never less than a quarter larger.
void Memo::grow(size_t count) {
  if (count + count / 4 > max_buckets_) count = max_buckets_;
  Entry* old = reinterpret_cast<Entry*>(buckets_.data());
  size_t end = old ? 2 * buckets_.size() + kReach : 0;
  Buffer<Bucket> small;
  if (buckets_.size() <= kLargestSmallBuckets) {
    const size_t reserved = count <= kLargestSmallBuckets ? count : max_buckets_;
    small = std::exchange(buckets_, Buffer<Bucket>::zeros(reserved + kReach / 2));
  }
  buckets_.commit(buckets_.data() + count);

  // Homes keep their order and move up, so a run from the top lands on no entry that has yet to
  // move.
  constexpr size_t kRun = 8 * kReach;
  for (size_t start; end; end = start) {
    start = (end - 1) / kRun * kRun;
    Entry run[kRun], *last = run;
    for (Entry* entry = old + start; entry < old + end; ++entry) {
      *last = std::exchange(*entry, Entry{});
      last += !last->key.is_free();
    }
    for (const Entry* entry = run; entry < last; ++entry)
      if (const Entry* place = locate(entry->key)) *const_cast<Entry*>(place) = *entry;
  }
}

u32* Memo::allocate(size_t words) {
  if (static_cast<size_t>(free_end_ - free_) < words + kOverreadWords) {
    const size_t page = records_.empty() ? kFirstPageWords
                                         : std::min(4 * records_.back().size(), kLargestPageWords);
    if (record_bytes_ + page * sizeof(u32) > max_record_bytes_) return nullptr;
    record_bytes_ += page * sizeof(u32);
    records_.push_back(Buffer<u32>::zeros(page));
    free_ = records_.back().begin();
    free_end_ = records_.back().end();
  }
  return std::exchange(free_, free_ + words);
}

void Memo::insert(const Key& key, string_view text, const int32_t* ids, const Span* spans,
                  size_t count, size_t length) {
  if (count > 2 * Key::kLongest) return;
  if (entries_ > buckets_.size() * 5 / 4 && buckets_.size() < max_buckets_)
    grow(buckets_.size() * (buckets_.size() < kLargestSmallBuckets ? 4 : 2));
  const bool is_full = entries_ > buckets_.size() * 3 / 2;
  Entry* entry = is_full ? nullptr : const_cast<Entry*>(locate(key));
  if (!entry) return void(++declined_);
  if (!entry->key.is_free()) return;

  u32 id_bits = 0, span_bits = 0;
  for (size_t i = 0; i < count; ++i) {
    id_bits |= ids[i];
    if (has_spans_) span_bits |= spans[i].start | spans[i].end;
  }
  const auto fits = [&](Packing p) { return !(id_bits >> p.id_bits | span_bits >> p.span_bits); };
  const auto pack = [&](Packing packing, u32* out) {
    for (size_t i = 0; i < count; ++i)
      out[i] = packing.pack(ids[i], has_spans_ ? spans[i] : Span{});
  };
  const bool is_short = text.size() <= Key::kShort;
  Answer answer{};
  if (is_short && count <= Answer::kNearTokens && fits(Answer::kNear)) {
    pack(Answer::kNear, answer.cells);
    answer.cells[0] |= count << 28;
    answer.cells[1] |= length << 28;
  } else {
    if (!fits(far_packing)) return;
    const size_t text_words = is_short ? 0 : (text.size() + 3) / 4;
    u32* record = allocate(text_words + count);
    if (!record) return void(++declined_);
    if (!is_short) std::memcpy(record, text.data(), text.size());
    pack(far_packing, record + text_words);
    answer = Answer::far(count, length, record + text_words);
  }
  *entry = {key, answer};
  ++entries_;
}

// A full memo still holds the common words, so it is kept until it has turned away twice as many
// as it holds. By then the text may have moved on, to another language for one.
void Memo::forget_if_stale() {
  if (declined_ <= 2 * entries_) return;
  std::memset(static_cast<void*>(buckets_.data()), 0,
              (buckets_.size() + kReach / 2) * sizeof(Bucket));
  records_.clear();
  free_ = free_end_ = nullptr;
  entries_ = declined_ = record_bytes_ = 0;
}

}  // namespace streamtok
