#include "encode/memo.h"

namespace streamtok {
namespace {

constexpr size_t kFirstEntries = 512;
constexpr size_t kLargestSmallCells = 128 << 10;
constexpr size_t kMostTokens = 2 * Key::kLongest;
constexpr size_t kOverrun = 1024;  // cells past the last record, for one more and for wide reads

Packing packing_for(int32_t largest_id) {
  const u32 id_bits = 32 - __builtin_clz(largest_id | 1);
  return {id_bits, std::min((32 - id_bits) / 2, 8u)};
}

size_t power_of_two_within(size_t limit) { return size_t{1} << (63 - __builtin_clzll(limit | 1)); }

size_t text_cells(size_t size) { return size > Key::kShort ? (size + 3) / 4 : 0; }

// Up to four tokens, with zeros after the last.
struct Four {
  U32x4 ids, starts{}, ends{};

  ST_INLINE Four(const Memo::Tokens& tokens, u32 first, bool has_spans) {
    const auto is_real = U32x4(U32x4{0, 1, 2, 3} < tokens.count - first);
    ids = load<U32x4>(tokens.ids + first) & is_real;
    if (!has_spans) return;
    const auto low = load<U32x4>(tokens.spans + first),
               high = load<U32x4>(tokens.spans + first + 2);
    starts = U32x4{low[0], low[2], high[0], high[2]} & is_real;
    ends = U32x4{low[1], low[3], high[1], high[3]} & is_real;
  }

  ST_INLINE bool fits(Packing packing) const {
    const auto excess = U64x2(ids >> packing.id_bits | (starts | ends) >> packing.span_bits);
    return !(excess[0] | excess[1]);
  }
  ST_INLINE U32x4 packed(Packing packing) const { return packing.pack(ids, starts, ends); }
};

}  // namespace

Memo::Memo(size_t max_bytes, int32_t largest_id, bool has_spans, bool has_words)
    : far_packing(packing_for(largest_id)),
      has_spans_(has_spans),
      has_words_(has_words),
      max_front_(
          std::min(power_of_two_within(max_bytes / 12 / sizeof(Entry)), MemoFront::kLargest)),
      max_cells_(std::min<size_t>(max_bytes * 18 / 24 / sizeof(u32), MemoIndex::kRecords * kUnit)),
      index_(max_bytes * 3 / 24) {
  std::fill_n(records_.room(kOverrun), kEntryCells, 0);  // number 0, which no key finds
  records_.extend(kEntryCells);
  grow(kFirstEntries);
}

// Grows the memo for this much text. Varied text has about one new chunk in 150 bytes.
void Memo::expect(size_t text_bytes) {
  const size_t entries = std::min(text_bytes / 128, index_.max_capacity() / 2);
  if (entries >= 2 * index_.capacity()) grow(entries);
}

size_t Memo::record_cells(size_t text_size, const Answer& answer) const {
  if (answer.is_near()) return kEntryCells;
  const size_t count = answer.far_count();
  const size_t cells =
      kEntryCells + text_cells(text_size) + count + (has_words_ ? (count + 3) / 4 : 0);
  return cells + -cells % kUnit;
}

void Memo::grow(size_t entries) {
  const size_t recent =
      std::min(power_of_two_within(std::max(std::min<size_t>(2 * entries, 64 << 10), entries / 6)),
               max_front_);
  if (recent > front.size()) front.reset(recent);

  index_.reset(entries);
  constexpr size_t kAtOnce = 64;
  for (size_t at = kEntryCells; at < records_.size();) {
    u64 hashes[kAtOnce];
    u32 numbers[kAtOnce], count = 0;
    for (; count < kAtOnce && at < records_.size(); ++count) {
      const auto entry = load<Entry>(&records_[at]);
      index_.prefetch(hashes[count] = hash_of(entry.key));
      numbers[count] = at / kUnit;
      at += record_cells(entry.key.size(), entry.answer);
    }
    for (u32 i = 0; i < count; ++i) index_.add(hashes[i], numbers[i]);
  }
}

// Packs the tokens into the answer itself. Returns false if they do not fit.
ST_INLINE bool Memo::pack_near(const Tokens& tokens, Answer& answer) const {
  const Four four(tokens, 0, has_spans_);
  if (tokens.count > Answer::kNearTokens || !four.fits(Answer::kNear)) return false;
  u32 word_starts = 0;
  if (has_words_) {
    u32 word = 0;
    for (u32 i = 0; i <= Answer::kNearTokens; ++i) {
      const u32 next = i == Answer::kNearTokens ? tokens.advance
                       : i < tokens.count       ? tokens.words[i]
                                                : word;
      if (next - word > (i > 0)) return false;
      word_starts |= (next - std::exchange(word, next)) << i;
    }
  }
  const U32x4 heads = U32x4{tokens.count, tokens.length, word_starts >> 1} << 28;
  store(&answer, four.packed(Answer::kNear) | heads);
  return true;
}

// Packs the tokens and their words into a record. Returns false if they do not fit.
bool Memo::pack_far(const Tokens& tokens, u32* out) const {
  for (u32 i = 0; i < tokens.count; i += 4) {
    const Four four(tokens, i, has_spans_);
    if (!four.fits(far_packing)) return false;
    store(out + i, four.packed(far_packing));
  }
  if (!has_words_) return true;
  std::copy_n(tokens.words, tokens.count, reinterpret_cast<u8*>(out + tokens.count));
  return tokens.advance <= UINT8_MAX;
}

bool Memo::insert(const Query& query, const Tokens& tokens, Answer& answer) {
  const bool is_short = query.size <= Key::kShort;
  const bool is_near = is_short && pack_near(tokens, answer);
  if (is_near) front[query.key] = {query.key, answer};
  if (ST_UNLIKELY(entries_ >= index_.capacity()) && entries_ < index_.max_capacity())
    grow(entries_ * (entries_ < 128 << 10 ? 4 : 3));
  if (entries_ >= index_.max_capacity() || records_.size() + kOverrun > max_cells_)
    return ++declined_, is_near;

  // Once they are many, the records move for the last time, to pages that cost nothing until used.
  const size_t first = records_.size();
  if (first >= kLargestSmallCells) records_.reserve(max_cells_);
  u32* record = records_.room(kOverrun);
  if (!is_near) {
    const size_t skipped = kEntryCells + text_cells(query.size);
    if (!is_short) std::memcpy(record + kEntryCells, query.text, query.size);
    if (tokens.count > kMostTokens || !pack_far(tokens, record + skipped)) return false;
    answer = Answer::far(tokens.count, tokens.length, first + skipped, tokens.advance);
    if (is_short) front[query.key] = {query.key, answer};
  }
  store(record, Entry{query.key, answer});
  records_.commit(record + record_cells(query.size, answer));
  index_.add(query.hash, first / kUnit);
  ++entries_;
  return true;
}

// Empties a memo that no longer suits the text. A full memo still holds the common words, so it is
// kept until it has turned away twice as many as it holds. By then the text may have moved on, to
// another language for one.
void Memo::forget_if_stale() {
  if (declined_ <= 2 * entries_) return;
  front.reset(front.size());
  records_.commit(records_.data() + kEntryCells);
  index_.reset(index_.capacity());
  entries_ = declined_ = 0;
}

}  // namespace streamtok
