#pragma once

// Users' own CSV files: points to carry from one image to another, and pairs with their matching points.

#include <map>
#include <string>
#include <vector>

#include "agd/io/table.hpp"
#include "agd/semantic/pair.hpp"

namespace agd::semantic {

/// NaN if the cell says that there is none.
inline double coordinate(std::string_view cell) {
  const std::string key = io::heading_key(cell);
  if (io::trimmed(cell).empty() || key == "nan" || key == "na") return NAN;
  const std::optional<double> value = io::to_number(cell);
  if (!value) fail("'", cell, "' is not a number");
  return *value;
}

/// A cell may also hold all of a pair's points, between semicolons.
inline std::vector<Point> points_in(std::string_view xs, std::string_view ys) {
  const auto x = io::split_cells(xs, ';'), y = io::split_cells(ys, ';');
  require(x.size() == y.size(), "there are ", x.size(), " x and ", y.size(), " y coordinates");
  std::vector<Point> points(std::max<std::size_t>(x.size(), 1), {NAN, NAN});
  for (std::size_t i = 0; i < x.size(); ++i) points[i] = {coordinate(x[i]), coordinate(y[i])};
  return points;
}

/// Rows of x and y. With headings, they may have any order and other columns beside them. Absent points stay, so that
/// each row keeps its place.
inline std::vector<Point> decode_points(std::string_view bytes) {
  std::vector<io::Row> rows = io::decode_table(bytes, 2);
  const auto x = io::find_column(rows[0], {"x", "targetx"}), y = io::find_column(rows[0], {"y", "targety"});
  const std::size_t columns = x && y ? rows[0].cells.size() : 2;
  if (x && y) rows.erase(rows.begin());
  require(!rows.empty(), "it has no points");
  std::vector<Point> points;
  for (const io::Row& row : rows) {
    row.read([&] {
      require(row.cells.size() <= columns, "it has ", row.cells.size(), " cells, not ", columns,
              "; give x and y alone, or name them in a first row");
      for (const Point p : points_in(row[x.value_or(0)], row[y.value_or(1)])) points.push_back(p);
    });
  }
  return points;
}

/// Where source, target, source_x, source_y, target_x, target_y and class are.
struct PairColumns {
  std::array<std::size_t, 7> at{0, 1, 2, 3, 4, 5, 6};
  std::size_t count = at.size();

  static PairColumns named_in(const io::Row& headings) {
    const auto column = [&](const char* shown, std::initializer_list<std::string_view> keys) {
      const auto found = io::find_column(headings, keys);
      if (!found)
        fail("no column is called ", shown,
             "; the first row must be like source,target,source_x,source_y,target_x,target_y");
      return *found;
    };
    return {{column("source", {"source", "sourceimage"}), column("target", {"target", "targetimage"}),
             column("source_x", {"sourcex", "xa"}), column("source_y", {"sourcey", "ya"}),
             column("target_x", {"targetx", "xb"}), column("target_y", {"targety", "yb"}),
             io::find_column(headings, {"class", "category"}).value_or(headings.cells.size())},
            headings.cells.size()};
  }
};

/// One row for each match. Rows that name the same two images are one pair. Paths are relative to `folder`.
inline std::vector<PairFiles> decode_pairs(std::string_view bytes, const io::Path& folder) {
  std::vector<io::Row> rows = io::decode_table(bytes, 6);
  const bool headed = rows[0][0].find('.') == std::string_view::npos || io::find_column(rows[0], {"source"});
  const PairColumns columns = headed ? PairColumns::named_in(rows[0]) : PairColumns{};
  std::vector<PairFiles> pairs;
  std::map<std::string, std::size_t> places;
  for (std::size_t i = headed ? 1 : 0; i < rows.size(); ++i) {
    if (rows[i].cells.empty()) continue;
    rows[i].read([&, &row = rows[i]] {
      const auto cell = [&](int which) { return row[columns.at[which]]; };
      const auto file = [&](int which) {
        std::string name(cell(which));
        std::ranges::replace(name, '\\', '/');
        std::error_code error;
        require(std::filesystem::is_regular_file(folder / name, error), "there is no file ", (folder / name).string());
        return (folder / name).string();
      };
      require(row.cells.size() <= columns.count, "it has ", row.cells.size(), " cells, not ", columns.count);
      const std::string name = join(cell(0), " and ", cell(1));
      if (places.emplace(name, pairs.size()).second)
        pairs.push_back({name, std::string(cell(6)), {file(0)}, {file(1)}});
      const auto sources = points_in(cell(2), cell(3)), targets = points_in(cell(4), cell(5));
      require(sources.size() == targets.size(), "there are ", sources.size(), " source and ", targets.size(),
              " target points");
      for (std::size_t k = 0; k < sources.size(); ++k) pairs[places[name]].add(sources[k], targets[k]);
    });
  }
  return pairs;
}

}  // namespace agd::semantic
