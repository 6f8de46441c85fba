#pragma once

// The CPU's two generic loops. With a functor for the arithmetic, they serve every op but the heavy ones.

#include <array>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "agd/core/device.hpp"
#include "agd/core/threads.hpp"
#include "agd/core/view.hpp"

namespace agd {
namespace loops {

/// Enough work for one task to be worth handing to another thread.
constexpr Index task_elements = Index{1} << 14;

/// The loop nest that walks N arrays of one shape, with neighbouring axes merged wherever all strides allow.
template <std::size_t N>
struct Nest {
  using Offsets = std::array<Index, N>;
  Shape shape;
  std::array<Offsets, Shape::max_rank> strides{};

  Nest(const Shape& full, const std::array<const Shape*, N>& given) {
    for (int axis = 0; axis < full.rank(); ++axis) {
      if (full[axis] == 1) continue;
      bool merges = shape.rank() > 0;
      for (std::size_t k = 0; k < N && merges; ++k) merges = steps()[k] == (*given[k])[axis] * full[axis];
      if (!merges) shape.push_back(1);
      shape[-1] *= full[axis];
      for (std::size_t k = 0; k < N; ++k) strides[shape.rank() - 1][k] = (*given[k])[axis];
    }
    if (shape.rank() == 0) shape.push_back(1);
  }

  /// The strides along a row, which is the innermost loop.
  const Offsets& steps() const { return strides[shape.rank() - 1]; }

  /// The axis to share out among tasks: the longest one, but rows stay whole unless they are very long.
  int split_axis() const {
    if (shape.rank() == 1 || shape[-1] > 4 * task_elements) return shape.rank() - 1;
    return static_cast<int>(std::max_element(shape.begin(), shape.end() - 1) - shape.begin());
  }

  Index task_count() const { return std::min(shape[split_axis()], divide_up(shape.count(), task_elements)); }

  /// Calls `row(offsets, length)` for each row of one of `tasks` equal parts.
  template <class Row>
  void for_each_row(Index task, Index tasks, const Row& row) const {
    const int split = split_axis(), last = shape.rank() - 1;
    const Index first = shape[split] * task / tasks;
    const Shape part = shape.with(split, shape[split] * (task + 1) / tasks - first);
    std::array<Index, Shape::max_rank> position{};
    Offsets offsets{};
    advance(offsets, split, first);
    for (int axis = 0; axis >= 0;) {
      row(offsets, part[last]);
      for (axis = last - 1; axis >= 0 && ++position[axis] == part[axis]; --axis) {
        advance(offsets, axis, 1 - std::exchange(position[axis], 0));
      }
      if (axis >= 0) advance(offsets, axis, 1);
    }
  }

 private:
  void advance(Offsets& offsets, int axis, Index distance) const {
#ifndef __CUDACC__
#pragma GCC unroll 16
#endif
    for (std::size_t k = 0; k < N; ++k) offsets[k] += distance * strides[axis][k];
  }
};

/// Calls `f` on the i-th elements of gapless arrays that do not overlap in part.
template <class F, class... T>
void dense_row(Index length, F f, T*... data) {
  // At -O2, g++ vectorises only a loop that needs neither a remainder nor a test for overlap.
  const Index whole = length & -8;
#if !defined(__clang__) && !defined(__CUDACC__)
#pragma GCC ivdep
#endif
  for (Index i = 0; i < whole; ++i) f(data[i]...);
  for (Index i = whole; i < length; ++i) f(data[i]...);
}

template <std::size_t... K, class F, class... T>
void run_task(std::index_sequence<K...>, const Nest<sizeof...(K)>& nest, Index task, Index tasks, F f, T*... data) {
  const auto steps = nest.steps();
  if (((steps[K] == 1) && ...)) {
    nest.for_each_row(task, tasks, [&](const auto& at, Index length) { dense_row(length, f, data + at[K]...); });
  } else {
    nest.for_each_row(task, tasks, [&](const auto& at, Index length) {
      for (Index i = 0; i < length; ++i) f(data[at[K] + i * steps[K]]...);
    });
  }
}

/// Folds a whole row into one value, through several running totals so that it vectorises.
template <class T, class Fold, class Update, class... In>
T fold_row(Index length, Fold combine, Update update, const In*... data) {
  constexpr Index width = 16;
  std::array<T, width> totals;
  totals.fill(Fold::template identity<T>);
  Index i = 0;
  for (; i + width <= length; i += width) dense_row(width, update, totals.data(), data + i...);
  for (; i < length; ++i) update(totals[0], data[i]...);
  return std::accumulate(totals.begin() + 1, totals.end(), totals[0], combine);
}

template <std::size_t... K, class Fold, class Update, class T, class... In>
void fold_task(std::index_sequence<K...>, const Nest<1 + sizeof...(K)>& nest, Index task, Index tasks, Fold combine,
               Update update, T* totals, In*... data) {
  if (nest.steps()[0] != 0 || ((nest.steps()[K + 1] != 1) || ...)) {
    return run_task(std::index_sequence_for<T, In...>{}, nest, task, tasks, update, totals, data...);
  }
  nest.for_each_row(task, tasks, [&](const auto& at, Index length) {
    totals[at[0]] = combine(totals[at[0]], fold_row<T>(length, combine, update, data + at[K + 1]...));
  });
}

}  // namespace loops

/// Calls `f` with a reference to each view's element, at every index. The views have one shape.
template <class F, class First, class... Rest>
void for_each(Cpu, F f, const View<First>& first, const View<Rest>&... rest) {
  if (first.shape.count() == 0) return;
  const loops::Nest<1 + sizeof...(Rest)> nest(first.shape, {&first.strides, &rest.strides...});
  const Index tasks = nest.task_count();
  parallel_for(tasks, [&](Index task) {
    loops::run_task(std::index_sequence_for<First, Rest...>{}, nest, task, tasks, f, first.data, rest.data...);
  });
}

/// `for_each` on each set of views. On a GPU that is one launch.
template <class F, class T, std::size_t N>
void for_each_of(Cpu cpu, F f, const std::vector<std::array<View<T>, N>>& sets) {
  for (const auto& set : sets) std::apply([&](const auto&... views) { for_each(cpu, f, views...); }, set);
}

/// Folds `f(inputs...)` into the dense `out`, along the axes where `out` has to stretch to the inputs' `shape`.
/// `Fold` has an `identity<T>` and combines two values. The order is fixed, whatever the number of threads.
template <class Fold, class T, class F, class... In>
void fold(Cpu cpu, Fold combine, const View<T>& out, const Shape& shape, F f, const View<In>&... inputs) {
  constexpr T identity = Fold::template identity<T>;
  const Index size = out.shape.count();
  std::fill_n(out.data, size, identity);
  if (shape.count() == 0) return;
  const Shape stretched = out.broadcast_to(shape).strides;
  const loops::Nest<1 + sizeof...(In)> nest(shape, {&stretched, &inputs.strides...});
  // Tasks that would meet in one output each fill a copy. That also keeps the running sums short, and so accurate.
  const bool meet = nest.strides[nest.split_axis()][0] == 0;
  const Index tasks = meet ? std::min(nest.task_count(), divide_up(shape.count(), 16 * size)) : nest.task_count();
  const Index pitch = meet && tasks > 1 ? round_up(size, 16) : 0;
  std::vector<T> copies(pitch * tasks, identity);
  const auto update = [=](T& total, const In&... values) { total = combine(total, f(Wide<In>(values)...)); };
  parallel_for(tasks, [&](Index task) {
    T* totals = pitch > 0 ? copies.data() + task * pitch : out.data;
    loops::fold_task(std::index_sequence_for<In...>{}, nest, task, tasks, combine, update, totals, inputs.data...);
  });
  if (pitch == 0) return;
  for (Index left = tasks; left > 1; left = divide_up(left, 2)) {
    const Shape half{left / 2 * pitch};
    for_each(
        cpu, [=](T& a, T b) { a = combine(a, b); }, View<T>{copies.data(), half},
        View<T>{copies.data() + divide_up(left, 2) * pitch, half});
  }
  std::copy_n(copies.data(), size, out.data);
}

}  // namespace agd
