#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "agd/core/shape.hpp"

namespace agd::stereo {

/// Weighted means, in rows and columns that keep the order of their first use. A benchmark that pools pixels weighs
/// each image's value by its pixels, and one that averages images weighs it by 1.
struct ScoreTable {
  struct Cell {
    std::string name;
    double sum = 0, weight = 0;

    double value() const { return sum / weight; }
  };

  struct Row {
    std::string name;
    Index images = 0;
    std::vector<Cell> cells = {};

    /// A value without weight, such as a share of no pixels, is left out.
    void add(const std::string& column, double value, double weight = 1) {
      if (weight == 0) return;
      Cell& cell = named(cells, column);
      cell.sum += value * weight;
      cell.weight += weight;
    }
  };

  std::vector<Row> rows;

  /// The row to which to add one more image's values.
  Row& count_image(const std::string& row) {
    Row& found = named(rows, row);
    ++found.images;
    return found;
  }

 private:
  template <class Item>
  static Item& named(std::vector<Item>& items, const std::string& name) {
    const auto found = std::ranges::find(items, name, &Item::name);
    return found != items.end() ? *found : items.emplace_back(Item{name});
  }
};

}  // namespace agd::stereo
