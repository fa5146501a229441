#include "overlap/run_index.h"

#include <set>
#include <unordered_set>

namespace streamtok::overlap {
namespace {

constexpr u64 kBase = 0xD1342543DE82EF95;
constexpr size_t kMostWords = UINT16_MAX / 2;
constexpr size_t kBatch = 256;  // the runs whose memory is fetched together

size_t halves_in(const Word* words, size_t size) {
  size_t halves = 0;
  for (size_t at = 0; at < size; ++at) halves += halves_of(words[at]);
  return halves;
}

}  // namespace

// Gives the key of any run of one text's words in constant time, from a hash of each prefix.
class RunIndex::RunKeys {
 public:
  explicit RunKeys(size_t longest) : powers_(longest + 1, 1) {
    for (size_t at = 1; at <= longest; ++at) powers_[at] = powers_[at - 1] * kBase;
  }

  void read(const Word* text, size_t count) {
    words = text, size = count;
    u64 *const prefixes = prefixes_.reset(count + 1), hash = prefixes[0] = 0;
    size_t sum = 0;
    for (size_t at = 0; at < count; ++at) {
      prefixes[at + 1] = hash = hash * kBase + (text[at] >> 1);
      sum += halves_of(text[at]);
    }
    halves = sum;
  }

  ST_INLINE Run run(size_t end, size_t length) const {
    const u64 hash = prefixes_[end] - prefixes_[end - length] * powers_[length];
    return {hash_words(hash, 0), end, length};
  }

  // Calls `visit` for each word with the shortest run that ends there and has `count` words.
  template <class Visit>
  ST_INLINE void each_run(size_t count, Visit visit) const {
    if (halves == 2 * size) {
      for (size_t end = count; end <= size; ++end) visit(run(end, count));
      return;
    }
    for (size_t start = 0, end = 1, held = 0; end <= size; ++end) {
      held += halves_of(words[end - 1]);
      while (held - halves_of(words[start]) >= 2 * count) held -= halves_of(words[start++]);
      if (held >= 2 * count) visit(run(end, end - start));
    }
  }

  const Word* words = nullptr;
  size_t size = 0, halves = 0;

 private:
  std::vector<u64> powers_;
  Buffer<u64> prefixes_;
};

RunIndex::RunIndex(WordSplitter splitter, const std::vector<string_view>& items,
                   std::vector<u32> groups, size_t words, size_t least)
    : splitter_(std::move(splitter)), words_(words), least_(least) {
  if (!least || least > words || words > kMostWords)
    throw std::invalid_argument("the lengths of runs are out of range");
  Buffer<Word> all;
  std::vector<u32> starts{0};
  size_t bytes = 0, runs = 0, short_items = 0;
  for (const string_view item : items) bytes += item.size();
  all.room(bytes / 4);
  for (const string_view item : items) {
    splitter_.split(item, all);
    if (all.size() >= RunTable::kShared) throw std::length_error("the items have too many words");
    const size_t size = all.size() - starts.back();
    const size_t halves = halves_in(all.data() + starts.back(), size);
    runs += std::max(size, words) - words + 1;
    short_items += halves < 2 * words;
    item_halves_.push_back(halves);
    starts.push_back(all.size());
  }
  table_ = RunTable(std::move(all), std::move(starts), std::move(groups), runs);
  short_ends_ = KeyFilter(4 * short_items);  // each key that it passes costs several look-ups

  RunKeys keys(2 * words);
  std::set<size_t> lengths;
  for (u32 item = 0; item < items.size(); ++item) {
    keys.read(table_.words_of(item), table_.size_of(item));
    if (keys.halves >= 2 * words) {
      keys.each_run(words, [&](Run run) { table_.add(item, run); });
    } else if (keys.size) {
      table_.add(item, keys.run(keys.size, keys.size));
      if (keys.halves < 2 * least) continue;
      short_ends_.add(keys.run(keys.size, least).key);
      lengths.insert(keys.size);
    }
  }
  table_.finish();
  short_lengths_.assign(lengths.begin(), lengths.end());
}

void RunIndex::find_runs(const RunKeys& keys, std::vector<Hit>& hits) const {
  Run runs[kBatch];
  size_t count = 0;
  const auto look_up = [&] {
    size_t passed = 0;
    for (size_t at = 0; at < count; ++at)
      if (ST_UNLIKELY(table_.filter().may_hold(runs[at].key)))
        table_.prefetch((runs[passed++] = runs[at]).key);
    for (const Run* run = runs; run < runs + passed; ++run)
      if (const auto entry = table_.find(keys.words, *run))
        hits.push_back({run->end - run->length, run->end, entry});
    count = 0;
  };
  keys.each_run(words_, [&](Run run) {
    table_.filter().prefetch(run.key);
    runs[count++] = run;
    if (count == kBatch) look_up();
  });
  look_up();
}

void RunIndex::find_short_items(const RunKeys& keys, std::vector<Hit>& hits) const {
  const auto look_up = [&](Run run) {
    if (!table_.filter().may_hold(run.key)) return;
    const size_t start = run.end - run.length;
    if (run.length < keys.size && halves_in(keys.words + start, run.length) < 2 * least_) return;
    if (const auto entry = table_.find(keys.words, run)) hits.push_back({start, run.end, entry});
  };
  if (keys.size && keys.halves < 2 * least_) look_up(keys.run(keys.size, keys.size));
  if (short_lengths_.empty()) return;
  for (size_t end = least_; end <= keys.size; ++end)
    if (ST_UNLIKELY(short_ends_.may_hold(keys.run(end, least_).key)))
      for (const size_t length : short_lengths_)
        if (length <= end) look_up(keys.run(end, length));
}

Overlaps RunIndex::search(const std::vector<string_view>& texts) const {
  Overlaps found;
  RunKeys keys(2 * words_);
  Buffer<Word> words;
  Buffer<ByteSpan> spans;
  std::vector<Hit> hits;
  std::vector<size_t> last_rows;  // for each item, 1 + the last row in which it was found
  u32 hint = 0;
  for (size_t row = 0; row < texts.size(); ++row) {
    words.clear(), hits.clear();
    splitter_.split(texts[row], words);
    keys.read(words.data(), words.size());
    find_runs(keys, hits);
    const size_t long_hits = hits.size();
    find_short_items(keys, hits);
    if (hits.empty()) continue;

    // Few texts have a hit, so only those pay for the places of their words.
    words.clear(), spans.clear();
    splitter_.split(texts[row], words, spans);
    std::inplace_merge(hits.begin(), hits.begin() + long_hits, hits.end(),
                       [](const Hit& a, const Hit& b) { return a.end < b.end; });
    last_rows.resize(item_halves_.size());
    std::unordered_set<RunTable::Entry> shared;  // a repeat would list all their items again
    const size_t earlier_spans = found.spans.size();
    for (const Hit& hit : hits) {
      const int64_t first = spans[hit.start].start, end = spans[hit.end - 1].end;
      int64_t start = first;
      for (auto& all = found.spans; all.size() > earlier_spans && all.back() > start;) {
        start = std::min(start, all.end()[-2]);
        all.resize(all.size() - 3);
      }
      found.spans.insert(found.spans.end(), {int64_t(row), start, end});
      if (hit.entry & RunTable::kShared && !shared.insert(hit.entry).second) continue;
      table_.each_text(hit.entry, hint, [&](u32 item) {
        if (std::exchange(last_rows[item], row + 1) != row + 1)
          found.matches.insert(found.matches.end(), {int64_t(row), item, first, end});
      });
    }
  }
  return found;
}

}  // namespace streamtok::overlap
