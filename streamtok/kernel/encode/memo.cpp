#include "encode/memo.h"

namespace streamtok {
namespace {

constexpr size_t kFirstBuckets = 256, kGrowth = 4;
constexpr size_t kFirstPageWords = 4 << 10, kLargestPageWords = 1 << 20;
constexpr size_t kOverreadWords = 8;  // far tokens are read eight at a time

Packing packing_for(int32_t largest_id) {
  const u32 id_bits = 32 - __builtin_clz(largest_id | 1);
  return {id_bits, std::min((32 - id_bits) / 2, 8u)};
}

}  // namespace

Memo::Memo(size_t max_bytes, int32_t largest_id, bool has_spans)
    : far_packing(packing_for(largest_id)),
      max_buckets_(std::max<size_t>(max_bytes * 3 / 7 / sizeof(Bucket), 1)),
      max_record_bytes_(max_bytes * 4 / 7),
      has_spans_(has_spans) {
  expect(0);
}

void Memo::expect(size_t text_bytes) {
  size_t buckets = max_buckets_;
  while (buckets / kGrowth >= std::max(text_bytes / 64, kFirstBuckets)) buckets /= kGrowth;
  // Repetitive text never needs the last step, so only use may take it.
  buckets = std::min(buckets, std::max<size_t>(max_buckets_ / kGrowth, 1));
  if (buckets > buckets_.size()) resize(buckets);
}

void Memo::resize(size_t count) {
  Buffer<Bucket> old = std::exchange(buckets_, Buffer<Bucket>::zeros(count + kReach / 2));
  buckets_.commit(buckets_.data() + count);
  if (!old.size()) return;
  for (const Bucket* bucket = old.begin(); bucket < old.end() + kReach / 2; ++bucket)
    for (const Entry& entry : bucket->entries)
      if (const Entry* place = entry.key.high ? locate(entry.key) : nullptr)
        *const_cast<Entry*>(place) = entry;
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
  if (entries_ > buckets_.size() && buckets_.size() < max_buckets_)
    resize(std::min(buckets_.size() * kGrowth + kGrowth, max_buckets_));
  const bool is_full = entries_ > buckets_.size() * 3 / 2;
  Entry* entry = is_full ? nullptr : const_cast<Entry*>(locate(key));
  if (!entry) return void(++declined_);
  if (entry->key.high) return;

  u32 id_bits = 0, span_bits = 0;
  for (size_t i = 0; i < count; ++i) {
    id_bits |= ids[i];
    if (has_spans_) span_bits |= spans[i].start | spans[i].end;
  }
  const auto fits = [&](Packing p) { return !(id_bits >> p.id_bits | span_bits >> p.span_bits); };
  const auto pack = [&](Packing packing, u32* out) {
    for (size_t i = 0; i < count; ++i) out[i] = packing.pack(ids[i], has_spans_ ? spans[i] : Span{});
  };
  const bool is_short = text.size() <= Key::kShort;
  Answer answer{};
  if (is_short && count <= Answer::kNearTokens && fits(Answer::kNear)) {
    pack(Answer::kNear, answer.lanes);
    answer.lanes[0] |= count << 28;
    answer.lanes[1] |= length << 28;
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
