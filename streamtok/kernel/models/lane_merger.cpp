#include "models/lane_merger.h"

namespace streamtok {
namespace {

constexpr u32 kIdBits = MergeTable::kIdBits, kIdMask = MergeTable::kNoSymbol;
constexpr u32 kPositionBits = 8, kNoBest = MergeTable::kNoRank << kPositionBits;
// A round takes as long as several merges of a word alone, however few its words.
constexpr size_t kMostMergedAlone = 6;

// The compiler's vector types become AVX2, SSE2 or NEON, as the calling function allows.
typedef int32_t Four __attribute__((vector_size(16), may_alias));
typedef int32_t Eight __attribute__((vector_size(32), may_alias));

}  // namespace

ByteSymbols::ByteSymbols(const ByteIds& byte_ids, const MergeTable& table) : ranks(0x10000) {
  for (u32 byte = 0; byte < 256; ++byte) ids[byte] = byte_ids[byte] & kIdMask;
  for (u32 pair = 0; pair < ranks.size(); ++pair)
    ranks[pair] = table.rank(ids[pair & 0xFF], ids[pair >> 8]);
}

void LaneMerger::merge(Buffer<Token>& tokens, u32 fewest) {
  if (words_.size() <= kMostMergedAlone)
    for (const Added& word : words_) merge_alone(word, tokens, fewest);
  else
    merge_in_lanes(tokens, fewest);
  words_.clear();
  symbols_.clear();
}

void LaneMerger::merge_in_lanes(Buffer<Token>& tokens, u32 fewest) {
  symbols_.room(kLanes + 1);
  ranks_.clear();
  table_.ranks(symbols_.data(), symbols_.data() + 1, symbols_.size(),
               ranks_.room(symbols_.size() + kLanes), isa_);
  sort_words();
  const Added *next = sorted_.begin(), *const end = sorted_.end();
  for (; next < end && next->count > kLongest; ++next) merge_alone(*next, tokens, fewest);

  const size_t most = (end - next + kLanes) / kLanes * kLanes;
  height_ = (next < end ? next->count : 0) | 1;  // odd, to spread the rows over the cache
  rows_.reset(most / kLanes * height_);
  owners_.reset(most);
  best_.reset(most), finished_.reset(most), joined_.reset(3 * most), new_ranks_.reset(2 * most);
  lanes_ = 0;
  for (u32 length = 0; lanes_ || next < end; --length) {
    if (!lanes_) length = next->count;
    for (; next < end && next->count == length; ++next) admit(*next);
    if (length <= fewest) std::fill_n(best_.data(), lanes_, kNoBest);
    retire(length, tokens);
    if (!lanes_) continue;
    if (isa_ >= Isa::kAvx2)
      round_avx2(length);
    else
      round<Four>(length);
  }
}

// Sorts the words into `sorted_`, longest first.
void LaneMerger::sort_words() {
  const auto order = [](const Added& word) {
    return kLongest + 1 - std::min(word.count, kLongest + 1);
  };
  u32 starts[kLongest + 3] = {};
  for (const Added& word : words_) ++starts[order(word) + 1];
  for (size_t i = 1; i < std::size(starts); ++i) starts[i] += starts[i - 1];
  Added* sorted = sorted_.reset(words_.size());
  for (const Added& word : words_) sorted[starts[order(word)]++] = word;
}

void LaneMerger::merge_alone(const Added& word, Buffer<Token>& tokens, u32 fewest) {
  Node* nodes = nodes_.reset(word.count + 1);
  for (u32 i = 0; i < word.count; ++i) {
    const u32 symbol = word.first == kBytes ? this->symbol(bytes_->ids[word.word->bytes[i]], i)
                                            : symbols_[word.first + i];
    nodes[i].id = symbol & kIdMask, nodes[i].start = symbol >> kIdBits;
  }
  link_ring(nodes, word.count, word.end);
  if (word.count <= kMostScanned)
    merge_by_scanning(table_, nodes, word.count, fewest);
  else
    tree_.merge(table_, nodes, word.count);
  read_ring(nodes, word.count, *word.word, tokens);
}

// Puts a word into the next free lane.
ST_INLINE void LaneMerger::admit(const Added& word) {
  const u32 lane = lanes_++, at = lane % kLanes, count = word.count;
  Row* rows = rows_of(lane);
  u32 best = kNoBest;
  const auto fill = [&](auto symbol_at, auto rank_at) {
    for (u32 i = 0; i < count; ++i) {
      rows[i].symbols[at] = symbol_at(i);
      if (i + 1 == count) break;
      const u32 rank = rows[i].ranks[at] = rank_at(i) << kPositionBits;
      best = std::min(best, rank | i);
    }
  };
  if (word.first == kBytes) {
    const u8* bytes = word.word->bytes;
    const u32 *ids = bytes_->ids, *ranks = bytes_->ranks.data();
    fill([=](u32 i) { return symbol(ids[bytes[i]], i); },
         [=](u32 i) { return ranks[load<u16>(bytes + i)]; });
  } else {
    const u32 *symbols = &symbols_[word.first], *ranks = &ranks_[word.first];
    fill([=](u32 i) { return symbols[i]; }, [=](u32 i) { return ranks[i]; });
  }
  owners_[lane] = &word;
  best_[lane] = best;
}

// Reads off the words that have no merge left, and moves the last words into their lanes.
ST_INLINE void LaneMerger::retire(u32 length, Buffer<Token>& tokens) {
  u32 *const first = finished_.data(), *finished = first;
  for (u32 lane = 0, lanes = lanes_; lane < lanes; ++lane) {
    *finished = lane;
    finished += best_[lane] >= kNoBest;
  }
  Token* out = tokens.room((finished - first) * length);
  while (finished > first) {
    const u32 lane = *--finished, last = --lanes_, at = lane % kLanes, from = last % kLanes;
    Row *rows = rows_of(lane), *last_rows = rows_of(last);
    const Added& word = *owners_[lane];
    word.word->first = out - tokens.data();
    word.word->count = length;
    for (u32 i = length, end = word.end; i--;) {
      const u32 symbol = rows[i].symbols[at], start = symbol >> kIdBits;
      out[i] = {static_cast<int32_t>(symbol & kIdMask), start, std::exchange(end, start)};
      rows[i].symbols[at] = last_rows[i].symbols[from];
      rows[i].ranks[at] = last_rows[i].ranks[from];
    }
    out += length;
    owners_[lane] = owners_[last];
    best_[lane] = best_[last];
  }
  tokens.commit(out);
}

// Does the best merge of each word, all of which have `length` symbols.
template <class Vector>
void LaneMerger::round(u32 length) {
  constexpr u32 kWidth = sizeof(Vector) / sizeof(u32);
  const auto at = [](u32* cells) { return reinterpret_cast<Vector*>(cells); };
  const u32 lanes = lanes_, padded = (lanes + kLanes - 1) / kLanes * kLanes;
  u32 *const best = best_.data(), *const ranks = new_ranks_.data();
  u32 *const lefts = joined_.data(), *const products = lefts + padded,
             *const rights = products + padded;
  for (u32 lane = 0; lane < lanes; ++lane)
    products[lane] = table_.product(best[lane] >> kPositionBits);

  for (u32 lane = 0; lane < lanes; lane += kWidth) {
    const Vector position = *at(best + lane) & ((1 << kPositionBits) - 1),
                 product = *at(products + lane);
    Row* row = rows_of(lane);
    const u32 part = lane % kLanes;
    Vector left = Vector{} + int32_t{kIdMask}, right = left, here = *at(row->symbols + part), i{};
    Vector not_past = ~Vector{}, not_past_before = not_past;
    for (const Row* last = row + length - 1; row < last; ++row, i += 1) {
      const Vector next = *at(row[1].symbols + part), before = i < position;
      const Vector merged = (here & ~int32_t{kIdMask}) | product;
      *at(row->symbols + part) = before ? here : not_past ? merged : next;
      left = before ? here : left;
      right = not_past_before & ~not_past ? next : right;
      here = next, not_past_before = not_past, not_past = before;
    }
    *at(lefts + lane) = left, *at(rights + lane) = right;
  }

  for (u32 lane = lanes; lane < padded; ++lane) lefts[lane] = products[lane] = rights[lane] = 0;
  table_.ranks(lefts, products, 2 * padded, ranks, isa_);

  for (u32 lane = 0; lane < lanes; lane += kWidth) {
    const Vector position = (*at(best + lane) & ((1 << kPositionBits) - 1)) - 1;
    const Vector left = *at(ranks + lane) << kPositionBits, right = *at(ranks + padded + lane)
                                                                    << kPositionBits;
    Row* row = rows_of(lane);
    const u32 part = lane % kLanes;
    Vector lowest = Vector{} + int32_t{kNoBest}, here = *at(row->ranks + part), i{};
    Vector up_to_left = position >= 0, up_to_right = ~Vector{};
    for (const Row* last = row + length - 2; row < last; ++row, i += 1) {
      const Vector next = *at(row[1].ranks + part), before = i < position;
      const Vector rank = before ? here : up_to_left ? left : up_to_right ? right : next;
      *at(row->ranks + part) = rank;
      lowest = (rank | i) < lowest ? rank | i : lowest;
      here = next, up_to_right = up_to_left, up_to_left = before;
    }
    *at(best + lane) = lowest;
  }
}

void LaneMerger::round_avx2(u32 length) { round<Eight>(length); }

}  // namespace streamtok
