#pragma once

// List files: one `left right truth` triple of paths a line, relative to the file.

#include <algorithm>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "agd/io/table.hpp"
#include "agd/stereo/pair_files.hpp"

namespace agd::stereo {
namespace lists {

using Fields = std::vector<std::string>;

using io::trimmed;

/// The fields that are not empty. A comment starts with # in place of a field, or with a # between blanks.
inline Fields split(std::string_view line, std::string_view separators) {
  Fields fields;
  for (line = trimmed(line); !line.empty() && line[0] != '#'; line = trimmed(line)) {
    const bool quoted = line[0] == '"' || line[0] == '\'';
    const std::size_t end = quoted ? line.find(line[0], 1) : std::min(line.find_first_of(separators), line.find(" # "));
    require(!quoted || end != line.npos, "a quote is not closed");
    const std::string_view field = quoted ? line.substr(1, end - 1) : trimmed(line.substr(0, end));
    if (!field.empty()) fields.emplace_back(field);
    line.remove_prefix(end == line.npos ? line.size() : end + 1);
    const std::string_view after = line.substr(0, line.find_first_of(separators));
    if (quoted && !trimmed(after).empty() && trimmed(after)[0] != '#') return {std::string(line)};  // Other separators.
  }
  return fields;
}

/// Three fields or none. Spaces are tried late, so that paths between tabs or commas need no quotes.
inline Fields parse_line(std::string_view line) {
  Fields fields;
  for (const char* separators : {"\t", ",", ";", " \t", " \t,;"}) {
    fields = split(line, separators);
    if (fields.empty() || fields.size() == 3) return fields;
  }
  fail("expected 3 paths (left, right, truth) but found ", fields.size(), "; put quotes around a path with spaces");
}

/// A table's first row may name its columns, with words that are not paths.
inline bool is_heading(const Fields& fields) {
  return join(fields[0], fields[1], fields[2]).find_first_of("./\\") == std::string::npos;
}

inline std::vector<Fields> parse(std::string_view text) {
  text = io::utf8_text(text);
  std::vector<Fields> rows;
  for (Index number = 1; !text.empty(); ++number) {
    const std::string_view line = io::take_line(text);
    io::Row{number, {}}.read([&] {
      Fields fields = parse_line(line);
      if (fields.empty()) return;
      if (rows.empty() && is_heading(fields)) {
        require(!fields[0].starts_with("right") && !fields[0].starts_with("Right"),
                "the columns must be in the order left, right, truth");
      } else {
        rows.push_back(std::move(fields));
      }
    });
  }
  require(!rows.empty(), "it lists no pairs");
  return rows;
}

/// Each pair is named after its left image. If that does not tell them apart, the folders that differ are added.
inline void name_pairs(std::vector<PairFiles>& pairs) {
  std::map<std::string, std::string> left_of_stem;
  bool distinct = true;
  std::string_view shared = pairs[0].left;
  for (PairFiles& pair : pairs) {
    pair.name = io::Path(pair.left).stem();
    distinct = distinct && left_of_stem.emplace(pair.name, pair.left).first->second == pair.left;
    shared = shared.substr(0, std::ranges::mismatch(shared, pair.left).in1 - shared.begin());
  }
  if (distinct) return;
  for (PairFiles& pair : pairs) pair.name = io::Path(pair.left.substr(shared.rfind('/') + 1)).replace_extension();
}

}  // namespace lists

inline DataSet read_list(const io::Path& path) {
  DataSet data;
  for (lists::Fields& row : io::decode_file(path, lists::parse)) {
    for (std::string& file : row) {
      std::replace(file.begin(), file.end(), '\\', '/');
      file = path.parent_path() / file;
      std::error_code error;
      if (!std::filesystem::exists(file, error)) data.missing.push_back(file);
    }
    data.pairs.push_back({"", row[0], row[1], row[2]});
  }
  lists::name_pairs(data.pairs);
  return data;
}

}  // namespace agd::stereo
