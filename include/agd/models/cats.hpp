#pragma once

// CATs, cost aggregation transformers (Cho and others, 2021). For each cell of the target image it finds the matching
// place in the source, which shows another object of the same class. Layers are named as in the official checkpoints.

#include <optional>
#include <vector>

#include "agd/models/resnet.hpp"
#include "agd/nn/transformer.hpp"
#include "agd/ops/end_point_error.hpp"
#include "agd/ops/matmul.hpp"
#include "agd/ops/soft_argmax.hpp"
#include "agd/ops/upsample.hpp"

namespace agd::cats {

/// The defaults are the paper's model for SPair-71k.
struct Config {
  Index backbone = 101;  ///< The ResNet's depth.
  std::vector<Index> layers{0, 8, 20, 21, 26, 28, 29, 30};
  Index depth = 1;  ///< The transformer's blocks. With 0 there is none, and the raw correlation decides.

  bool appearance = true;   ///< Whether a cell's token also holds a few of its features.
  bool multi_level = true;  ///< Otherwise only the deepest layer counts.
  bool swap = true;         ///< Whether a second pass takes the source's cells as tokens.
  bool residual = true;     ///< Whether each pass adds the correlation back.

  Index grid = 16, appearance_channels = 128, head_channels = 64;

  std::vector<Index> levels() const { return multi_level || layers.empty() ? layers : std::vector{layers.back()}; }
  Index cells() const { return grid * grid; }
  Index width() const { return cells() + (appearance ? appearance_channels : 0); }
  bool operator==(const Config&) const = default;
};

struct NudgeZero {
  template <class T>
  AGD_HOST_DEVICE T operator()(T x) const {
    return x == 0 ? T(1e-30) : 0;
  }
};

/// Scales each score by its ratios to the best of its row and the best of its column.
template <class Tensor>
Tensor mutual_filter(const Tensor& cost) {
  const auto ratio = [&](int axis) {
    const Tensor best = max(cost, {axis}, /*keep_axes=*/true);
    return cost / (best + map(NudgeZero{}, best));
  };
  return cost * (ratio(-1) * ratio(-2));
}

/// On [N, level, cell, width]: attention among the cells of a level, and then among the levels of a cell.
template <class Tensor>
struct Block : nn::Module<Tensor> {
  nn::SelfAttention<Tensor> among_cells, among_levels;
  nn::FeedForward<Tensor> middle, last;
  std::vector<nn::LayerNorm<Tensor>> norms;

  Block(Index width, Index heads)
      : among_cells(width, heads, 2), among_levels(width, heads, 1), middle(width), last(width) {
    for (int i = 0; i < 4; ++i) norms.emplace_back(width, 1e-6);
  }

  /// If only the levels' mean is wanted, it is taken before the last linear layer, which then has less to do.
  template <class X>
  X operator()(X x, bool averaged) const {
    x = among_cells(norms[0](x), x);
    if (x.size(1) > 1) {
      x = middle(norms[3](x), x);
      x = among_levels(norms[2](x), x);
    }
    const auto pooled = [=](const X& levels) { return averaged ? mean(levels, {1}, /*keep_axes=*/true) : levels; };
    return last.fc2(pooled(last.hidden(norms[1](x))), pooled(x));
  }

  void list(nn::Inventory<Tensor>& all) const override {
    all.add("attn", among_cells);
    all.add("attn_multiscale", among_levels);
    for (int i = 0; i < 4; ++i) all.add(join("norm", i + 1), norms[i]);
    all.add("mlp", last);
    all.add("mlp2", middle);
  }
};

/// The transformer that cleans the scores.
template <class Tensor>
struct Aggregator : nn::Module<Tensor> {
  using T = typename Tensor::Element;
  Tensor by_column, by_row;  ///< Learned positions. Their levels come last, where files move a filter's channels.
  std::vector<Block<Tensor>> blocks;
  nn::Linear<Tensor> proj;

  Aggregator(const Config& c, Index levels)
      : by_column(nn::normal_weights<Tensor>({1, 1, c.grid, c.width() / 2, levels}, nn::transformer_deviation)),
        by_row(nn::normal_weights<Tensor>({1, c.grid, 1, c.width() / 2, levels}, nn::transformer_deviation)),
        proj(c.width(), c.cells(), nn::transformer_deviation) {
    for (Index i = 0; i < c.depth; ++i) blocks.emplace_back(c.width(), c.width() / c.head_channels);
  }

  /// [1, level, cell, width].
  Tensor positions() const {
    const auto spread = [grid = by_row.size(1)](const Tensor& half) {
      const Tensor levels_first = permute(half, {0, 4, 1, 2, 3}).dense();
      return broadcast_to(levels_first, levels_first.shape().with(2, grid).with(3, grid));
    };
    return reshape(concat({spread(by_column), spread(by_row)}, -1), {1, by_row.size(4), -1, 2 * by_row.size(3)});
  }

  /// One pass. Each row of `scores`, [N, level, cell, other cell], is a token, followed by its cell's `appearance`.
  template <class Stored>
  Tensor refine(const Tensor& scores, const Tensor& appearance, bool averaged) const {
    auto x = cast<Stored>((appearance.defined() ? concat({scores, appearance}, -1) : scores) + positions());
    for (const Block<Tensor>& block : blocks) x = nn::block(block, x, averaged && &block == &blocks.back());
    return cast<T>(proj(x));
  }

  void list(nn::Inventory<Tensor>& all) const override {
    all.parameter("pos_embed_x", by_column);
    all.parameter("pos_embed_y", by_row);
    all.add("blocks", blocks);
    all.add("proj", proj);
  }
};

template <class Tensor>
struct Network : nn::Module<Tensor> {
  using T = typename Tensor::Element;
  static constexpr double temperature = 0.02;

  Config config;
  bool frozen_backbone = false;
  resnet::Network<Tensor> backbone;
  std::vector<nn::Linear<Tensor>> embeddings;  ///< Of each level's appearance.
  std::optional<Aggregator<Tensor>> aggregator;
  Tensor xs = even_steps(), ys = even_steps();  ///< The cells' coordinates, which are trained too.

  explicit Network(const Config& c = {}) : config(checked(c)), backbone(c.backbone, c.layers.back()) {
    if (c.depth == 0) return;
    for (const Index layer : c.appearance ? c.levels() : std::vector<Index>{}) {
      embeddings.emplace_back(backbone.channels(layer), c.appearance_channels);
    }
    aggregator.emplace(c, std::ssize(c.levels()));
  }

  /// From normalised [N, H, W, 3] images to [N, 2, grid, grid]: the (x, y) offset, in cells, from each cell of the
  /// target to its match in the source. Activations are kept as `Stored`, which may be `bf16`.
  template <class Stored = T>
  Tensor flow(const Tensor& target, const Tensor& source) const {
    require(target.rank() == 4 && target.size(3) == 3 && target.count() > 0 && source.shape() == target.shape(),
            "CATs: the images ", target.shape(), " and ", source.shape(), " must have one shape, [N, H, W, 3]");
    const Index n = target.size(0), grid = config.grid;
    const Tensor scores = reshape(aggregate<Stored>(compare<Stored>(target, source)), {n, grid, grid, -1});
    const Tensor matches = reshape(soft_argmax(scores, xs, ys, temperature), {n, 2, grid, grid});
    const Tensor columns = broadcast_to(Tensor::arange(grid), {grid, grid});
    return (matches + 1) * (T(grid - 1) / 2) - stack(std::vector{columns, transpose(columns)});
  }

  Tensor operator()(const Tensor& target, const Tensor& source) const { return flow(target, source); }

  /// Each is [N, level, cell, …].
  struct Comparison {
    Tensor cost;  ///< Of each source cell with each target cell.
    Tensor source_appearance, target_appearance;
  };

  /// In training the images pass separately, sources first, so that each side has its own batch statistics.
  template <class Stored>
  Comparison compare(const Tensor& target, const Tensor& source) const {
    const auto describe = [&](const Tensor& images) {
      return backbone.features(cast<Stored>(images), config.levels(), frozen_backbone);
    };
    const Index n = target.size(0);
    const auto first = describe(recording() ? source : concat({source, target}, 0));
    const auto second = recording() ? describe(target) : first;
    std::vector<Tensor> costs, sources, targets;
    for (std::size_t level = 0; level < first.size(); ++level) {
      const auto cells = [&](const auto& maps, Index start) {
        const auto own = recording() ? maps[level] : slice(maps[level], 0, start, start + n);
        return reshape(resize_bilinear(own, config.grid, config.grid, /*align_corners=*/true), {n, config.cells(), -1});
      };
      const auto s = cells(first, 0), t = cells(second, n);
      const auto cosines = [s, t] { return matmul(cast<T>(l2_normalize(s)), transpose(cast<T>(l2_normalize(t)))); };
      costs.push_back(recompute({s, t}, [=] { return mutual_filter(cosines()); }));  // Cheap, but it would keep much.
      if (embeddings.empty()) continue;
      sources.push_back(cast<T>(embeddings[level](s)));
      targets.push_back(cast<T>(embeddings[level](t)));
    }
    const auto levels = [](const std::vector<Tensor>& each) { return each.empty() ? Tensor() : stack(each, 1); };
    return {levels(costs), levels(sources), levels(targets)};
  }

  /// One score for each source cell and target cell: [N, 1, source, target].
  template <class Stored>
  Tensor aggregate(const Comparison& c) const {
    const auto with_shortcut = [&](const Tensor& scores) {
      return !config.residual ? scores : scores + (scores.size(1) > 1 ? c.cost : mean(c.cost, {1}, true));
    };
    if (!aggregator) return mean(c.cost, {1}, true);
    const Tensor scores = with_shortcut(
        transpose(aggregator->template refine<Stored>(transpose(c.cost), c.target_appearance, !config.swap)).dense());
    return config.swap ? with_shortcut(aggregator->template refine<Stored>(scores, c.source_appearance, true)) : scores;
  }

  void list(nn::Inventory<Tensor>& all) const override {
    all.parameter("x_normal", xs);
    all.parameter("y_normal", ys);
    all.add("feature_extraction.backbone", backbone);
    all.add("proj", embeddings);
    all.add("decoder", aggregator);
  }

 private:
  static Config checked(const Config& c) {
    resnet::require_layers(c.layers, resnet::block_count(c.backbone));
    require(c.depth >= 0 && c.grid > 1 && c.head_channels > 0 && c.width() % (2 * c.head_channels) == 0,
            "CATs: the depth cannot be negative, and tokens of ", c.width(), " must split into pairs of heads");
    return c;
  }

  Tensor even_steps() const {
    const NoTape no_tape;
    return Tensor::arange(config.grid) * (2 / T(config.grid - 1)) - 1;
  }
};

}  // namespace agd::cats
