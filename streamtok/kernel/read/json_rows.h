// Takes fields of JSON objects into columns, and writes the others as JSON text.
//
// It reads only rows whose meaning is plain. The rest (a fault, a repeated key, half of a surrogate
// pair, deep nesting, a number at the edge of its type) are left to corpus/formats/json_rows.py.
#pragma once

#include <functional>

#include "read/records.h"

namespace streamtok::read {

// What a column takes. Numbers and booleans are stored as written.
enum class Takes {
  kText,
  kAnything,  // a string as text, and any other value as JSON
  kString,
  kInteger,
  kDouble,
  kBoolean,
  kNull,
  kPresence,  // an empty string for a text or null
  kExample,   // short JSON that fits the same types as the value
  kDropped,   // nothing: its column is all null
};

struct JsonField {
  std::vector<std::vector<std::string>> paths;  // the places that it may have, as folded keys
  Takes takes;
  bool is_list;
};

struct JsonRequest {
  std::vector<JsonField> fields;
  bool with_rest;  // whether a last column gets all other fields
  bool in_place;   // whether the first column of the only row is unescaped where it lies
  std::function<std::string(const std::string&)> fold;  // for keys that are not plain ASCII
};

struct JsonRows {
  std::vector<Column> columns;
  std::vector<u32> left;  // the records that were not read
  string_view in_place;   // null if no text was left in the input
};

JsonRows read_json(u8* data, const u32* records, size_t count, const JsonRequest& request);

}  // namespace streamtok::read
