// Encodes Python's strings, alone or in lists of words.
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>

#include "binding/arrays.h"
#include "binding/encoded.h"
#include "binding/int_lists.h"
#include "binding/task_pool.h"
#include "binding/vocabulary.h"
#include "encode/encoder.h"

namespace streamtok {
namespace {

// The texts of a run. Each string is a row to the encoder: a whole text, or one of its words.
struct Task {
  explicit Task(bool are_words) : are_words(are_words) {}

  // Returns what keeps the bytes alive and unchanged. Throws TypeError or UnicodeEncodeError.
  nb::object add(nb::handle text) {
    nb::object held;
    if (!are_words) {
      add_string(held = nb::borrow(text));
    } else if (PyList_Check(text.ptr()) || PyTuple_Check(text.ptr())) {
      const nb::tuple words(text);
      for (nb::handle word : words) add_string(word);
      held = words;
    } else {
      throw nb::type_error("expected a list of words");
    }
    ends.push_back(strings.size());
    return held;
  }
  void add_string(nb::handle string) { bytes += strings.emplace_back(utf8_of(string)).size(); }

  // Empties it, and keeps its memory, but for that of a run which is still in use.
  void reset(bool next_are_words) {
    are_words = next_are_words;
    strings.clear(), ends.clear(), bytes = 0;
    if (run.use_count() > 1) run = std::make_shared<Run>();
  }

  bool are_words;
  std::vector<string_view> strings;
  std::vector<size_t> ends;  // of each text's strings
  size_t bytes = 0;
  std::shared_ptr<Run> run = std::make_shared<Run>();
};

// Encodes a task into its run, with scratch memory that belongs to one thread.
class alignas(64) Reader {
 public:
  void read(Encoder& encoder, Task& task) {
    const size_t count = task.strings.size();
    int64_t* starts = starts_.reset(count + 1);
    starts[0] = 0;
    for (size_t i = 0; i < count; ++i) starts[i + 1] = starts[i] + task.strings[i].size();
    const u8* data = count == 1 ? bytes_of(task.strings[0]) : joined(task);
    out_.clear();
    out_.row_starts.clear();
    encoder.encode({data, task.bytes, starts, nullptr, count}, {}, out_);

    Run& run = *task.run;
    run.starts.resize(task.ends.size() + 1);
    for (size_t i = 0; i < task.ends.size(); ++i) run.starts[i + 1] = out_.row_starts[task.ends[i]];
    run.ids.assign(out_.ids.begin(), out_.ids.end());
    run.spans.assign(out_.spans.begin(), out_.spans.end());
    run.spellings = std::move(out_.spellings);
    if (task.are_words)
      number_words(task);
    else
      run.words.assign(out_.words.begin(), out_.words.end());
  }

 private:
  const u8* joined(const Task& task) {
    u8* data = data_.reset(task.bytes);
    for (size_t i = 0; i < task.strings.size(); ++i)
      std::memcpy(data + starts_[i], task.strings[i].data(), task.strings[i].size());
    return data;
  }

  void number_words(Task& task) {
    std::vector<int32_t>& words = task.run->words;
    words.resize(out_.ids.size());
    size_t row = 0;
    for (const size_t end : task.ends)
      for (int32_t word = 0; row < end; ++row, ++word)
        std::fill(words.data() + out_.row_starts[row], words.data() + out_.row_starts[row + 1],
                  word);
  }

  Buffer<u8> data_;
  Buffer<int64_t> starts_;
  Output out_;
};

nb::dict spellings_of(const Encoded& text) {
  nb::dict found;
  for (const Spelling& spelling : text.run->spellings)
    if (const size_t token = spelling.token - text.run->starts[text.index]; token < text.size())
      found[nb::int_(token)] = str_of(spelling.text);
  return found;
}

Encoded window_of(Encoded text, size_t start, size_t stop) {
  if (start > stop || stop > text.size()) throw std::invalid_argument("there are no such tokens");
  text.skipped = start;
  text.most = stop - start;
  return text;
}

constexpr size_t kWorthReleasing = 4096;  // below this many bytes, handing over the GIL costs more

// Holds an encoder from a list of idle ones, or a new one from `make`, and puts it back after.
struct Borrowed {
  Borrowed(nb::list idle, nb::handle make) : idle(idle) {
    const size_t count = idle.size();
    held = count ? nb::object(idle[count - 1]) : make();
    if (count && PyList_SetSlice(idle.ptr(), count - 1, count, nullptr)) throw nb::python_error();
  }
  ~Borrowed() {
    if (PyList_Append(idle.ptr(), held.ptr())) PyErr_Clear();
  }

  nb::list idle;
  nb::object held;
};

// Encodes one text at a time, for one kind of request.
class TextEncoder {
 public:
  // `make` gives an encoder when none is `idle`. A text that the model refuses raises `error`.
  TextEncoder(nb::list idle, nb::object make, nb::object error)
      : idle_(std::move(idle)), make_(std::move(make)), error_(std::move(error)) {}

  // Returns the tokens of a text, or of a tuple of words.
  Encoded encode(nb::handle text) {
    // Allocating a task would take a tenth of the time of a short text, so the last one is kept.
    std::unique_ptr<Task> task = spare_ ? std::move(spare_) : std::make_unique<Task>(false);
    task->reset(PyTuple_CheckExact(text.ptr()));
    Encoded encoded{task->add(text), task->run, 0};
    try {
      read(*task);
    } catch (const TextError& cause) {
      PyErr_SetObject(error_.ptr(), nb::str(cause.what()).ptr());
      throw nb::python_error();
    }
    if (task->bytes + task->strings.size() <= kLargestSpare) spare_ = std::move(task);
    return encoded;
  }

  nb::object ids(nb::handle text) {
    const auto run = encode(text).run;
    return int_list(run->ids.data(), run->ids.size());
  }

  nb::tuple ids_and_offsets(nb::handle text) {
    const auto run = encode(text).run;
    return nb::make_tuple(int_list(run->ids.data(), run->ids.size()),
                          list_of(run->spans.data(), run->spans.size(), new_pair));
  }

 private:
  static constexpr size_t kLargestSpare = 512;  // in bytes; a shorter text may inherit its memory

  void read(Task& task) {
    if (task.bytes + task.strings.size() < kWorthReleasing) {
      // The GIL is held throughout, so the encoder can stay in its list, and all share a scratch.
      static Reader& shared = *new Reader;
      if (!idle_.size()) idle_.append(make_());
      const nb::handle last = NB_LIST_GET_ITEM(idle_.ptr(), idle_.size() - 1);
      return shared.read(nb::cast<Encoder&>(last), task);
    }
    const Borrowed borrowed(idle_, make_);
    Encoder& encoder = nb::cast<Encoder&>(borrowed.held);
    nb::gil_scoped_release released;
    Reader().read(encoder, task);
  }

  nb::list idle_;
  const nb::object make_, error_;
  std::unique_ptr<Task> spare_;
};

// Gives the ids of a short text as a list, between those of a template.
struct ShortEncoder {
  static constexpr Py_ssize_t kLongest = 256;  // in characters; a list is twice as large as a run

  TextEncoder& encoder;
  nb::tuple prefix, suffix;
  size_t most;

  // Returns the ids, or None if the text is longer, has a lone surrogate, or has over `most`
  // tokens.
  nb::object ids(nb::str text) {
    Py_ssize_t size;
    if (PyUnicode_GetLength(text.ptr()) > kLongest) return nb::none();
    if (!PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return PyErr_Clear(), nb::none();
    const auto run = encoder.encode(text).run;
    if (run->ids.size() > most) return nb::none();
    prefetch_ints(run->ids.data(), run->ids.size());
    nb::object list = new_list(prefix.size() + run->ids.size() + suffix.size());
    size_t at = 0;
    for (nb::handle id : prefix) NB_LIST_SET_ITEM(list.ptr(), at++, id.inc_ref().ptr());
    for (const int32_t id : run->ids) NB_LIST_SET_ITEM(list.ptr(), at++, shared_int(id));
    for (nb::handle id : suffix) NB_LIST_SET_ITEM(list.ptr(), at++, id.inc_ref().ptr());
    return list;
  }
};

// Returns an `Encoded` for each text. This thread has Python turn the strings into UTF-8, while the
// others already encode them.
nb::list encode_texts(const std::vector<Encoder*>& encoders, nb::tuple texts, bool are_words,
                      size_t expected_bytes) {
  if (encoders.empty() || std::count(encoders.begin(), encoders.end(), nullptr))
    throw std::invalid_argument("expected an encoder for each thread");
  std::vector<Reader> readers(encoders.size());
  const size_t share = expected_bytes / encoders.size();
  const size_t most = task_size(expected_bytes, encoders.size());
  nb::list results;  // holds the texts, and so must outlive the pool
  TaskPool<Task> pool(encoders.size(), [&](size_t member, Task& task) {
    encoders[member]->expect(share);
    readers[member].read(*encoders[member], task);
  });
  Task task(are_words);
  size_t bytes = 0;
  for (nb::handle text : texts) {
    nb::object held = task.add(text);
    results.append(nb::cast(Encoded{std::move(held), task.run, task.ends.size() - 1}));
    if (task.bytes + task.ends.size() < most) continue;
    bytes += most;
    pool.add(std::exchange(task, Task(are_words)));
  }
  std::optional<nb::gil_scoped_release> released;
  if (bytes + task.bytes >= kWorthReleasing) released.emplace();
  pool.add(std::move(task));
  pool.finish();
  released.reset();
  return results;
}

}  // namespace

void bind_texts(nb::module_& module) {
  nb::class_<Encoded>(module, "Encoded")
      .def("__len__", &Encoded::size)
      .def_ro("text", &Encoded::text)
      .def_prop_ro("has_offsets", [](const Encoded& self) { return self.has(self.run->spans); })
      .def_prop_ro("has_words", [](const Encoded& self) { return self.has(self.run->words); })
      .def("window", &window_of)
      .def("spellings", &spellings_of);
  nb::class_<TextEncoder>(module, "TextEncoder")
      .def(nb::init<nb::list, nb::object, nb::object>())
      .def("encode", &TextEncoder::encode)
      .def("ids", &TextEncoder::ids)
      .def("ids_and_offsets", &TextEncoder::ids_and_offsets);
  nb::class_<ShortEncoder>(module, "ShortEncoder")
      .def(nb::init<TextEncoder&, nb::tuple, nb::tuple, size_t>(), nb::keep_alive<1, 2>())
      .def("ids", &ShortEncoder::ids);
  module.def("encode_texts", &encode_texts);
}

}  // namespace streamtok
