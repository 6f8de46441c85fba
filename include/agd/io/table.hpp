#pragma once

// CSV files, as spreadsheets and people save them.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agd/core/float_bits.hpp"

namespace agd::io {

inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Without the mark that some editors put first.
inline std::string_view utf8_text(std::string_view bytes) {
  require(bytes.find('\0') == bytes.npos, "it is not text in UTF-8");
  return bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

/// Takes the first line off `text`. It may end in any system's way.
inline std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

/// A finite number, with a decimal point or comma.
inline std::optional<double> to_number(std::string_view cell) {
  std::string text(trimmed(cell.substr(cell.starts_with('+') ? 1 : 0)));
  std::ranges::replace(text, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size() || !is_finite(value)) return std::nullopt;
  return value;
}

struct Row {
  Index line;
  std::vector<std::string> cells;  ///< Without the blanks around them, and without empty ones at the end.

  std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }

  /// `use()`, with the line's number put before any error.
  template <class Use>
  auto read(const Use& use) const try {
    return use();
  } catch (const Error& error) {
    fail("line ", line, ": ", error.what());
  }
};

/// A quoted cell may hold the separator, and "" for a quote. Blanks as the separator count once.
inline std::vector<std::string> split_cells(std::string_view line, char separator) {
  std::vector<std::string> cells;
  while (!line.empty()) {
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    std::string& cell = cells.emplace_back();
    for (bool first = true; line.starts_with('"'); first = false) {
      const std::size_t end = line.find('"', 1);
      require(end != line.npos, "a quote is not closed");
      cell += line.substr(first ? 1 : 0, first ? end - 1 : end);
      line.remove_prefix(end + 1);
    }
    const std::size_t end = std::min(line.find(separator), line.size());
    cell = std::string(trimmed(cell.append(line.substr(0, end))));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return cells;
}

/// Of tab, semicolon and comma, the one that cuts the first row into the fewest cells, but at least `columns`.
inline char find_separator(std::string_view line, std::size_t columns) {
  std::pair<std::size_t, char> best{SIZE_MAX, line.find_first_of("\t;,") == line.npos ? ' ' : ','};
  for (const char separator : {'\t', ';', ','}) {
    const std::size_t count = split_cells(line, separator).size() + (line.ends_with(separator) ? 1 : 0);
    if (count >= columns && count < best.first) best = {count, separator};
  }
  return best.second;
}

/// Between commas, a spreadsheet's "1,234" may be either a thousand or one and a bit.
inline void require_unambiguous(const std::string& cell) {
  const std::size_t comma = cell.find_first_not_of("0123456789");
  const bool grouped = comma >= 1 && comma <= 3 && cell[0] != '0' && cell.size() == comma + 4 && cell[comma] == ',';
  require(!grouped || !to_number(cell), "'", cell,
          "' is ambiguous; save numbers with a decimal point and no separator of thousands");
}

/// The rows, without blank lines and comments, which start with "# ". A row of empty cells stays if others follow it.
inline std::vector<Row> decode_table(std::string_view bytes, std::size_t least_columns) {
  std::vector<Row> rows;
  std::optional<char> separator;
  std::string_view text = utf8_text(bytes);
  for (Index number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text), bare = trimmed(line);
    if (bare.empty() || bare == "#" || bare.starts_with("# ") || bare.starts_with("sep=")) continue;
    if (rows.empty() && line.find_first_not_of(" \t,;\"") == line.npos) continue;
    Row& row = rows.emplace_back(Row{number, {}});
    row.read([&] {
      if (!separator) separator = find_separator(line, least_columns);
      row.cells = split_cells(line, *separator);
      if (separator == ',') std::ranges::for_each(row.cells, require_unambiguous);
    });
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
  }
  while (!rows.empty() && rows.back().cells.empty()) rows.pop_back();
  require(!rows.empty(), "it has no rows");
  return rows;
}

/// In lower case, with its letters and digits alone, so that "Source X" is "source_x".
inline std::string heading_key(std::string_view cell) {
  std::string key;
  for (const unsigned char c : cell) {
    if (std::isalnum(c) != 0) key += static_cast<char>(std::tolower(c));
  }
  return key;
}

/// The column whose heading has one of these keys.
inline std::optional<std::size_t> find_column(const Row& headings, std::initializer_list<std::string_view> keys) {
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < headings.cells.size(); ++i) {
    if (std::ranges::count(keys, heading_key(headings[i])) == 0) continue;
    require(!found, "two columns are called ", headings[i]);
    found = i;
  }
  return found;
}

}  // namespace agd::io
