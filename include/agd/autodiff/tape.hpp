#pragma once

#include <algorithm>
#include <any>
#include <functional>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "agd/core/map.hpp"
#include "agd/core/profile.hpp"
#include "agd/core/scoped.hpp"
#include "agd/cpu/channel_loops.hpp"

namespace agd {

/// A tensor of any element type and device, so that one tape can mix them. It may be empty.
class AnyTensor {
 public:
  AnyTensor() = default;

  template <class T, class Device>
  AnyTensor(const Tensor<T, Device>& tensor) : shape_(tensor.shape()) {
    if (!tensor.defined()) return;
    tensor_ = tensor;
    sum_ = [](const AnyTensor& a, const AnyTensor& b) -> AnyTensor {
      const auto& total = a.as<Tensor<T, Device>>();
      const bool spare = total.is_sole_owner();
      return map_channels(Add{}, std::array{total, b.as<Tensor<T, Device>>()}, {}, spare);
    };
  }

  bool defined() const { return tensor_.has_value(); }
  const Shape& shape() const { return shape_; }

  template <class Tensor>
  const Tensor& as() const {
    const auto* tensor = std::any_cast<Tensor>(&tensor_);
    if (tensor == nullptr) fail("gradients: an op returned a gradient of another type than its input's");
    return *tensor;
  }

  void accumulate(const AnyTensor& other) { *this = defined() ? sum_(*this, other) : other; }

 private:
  std::any tensor_;
  Shape shape_;
  AnyTensor (*sum_)(const AnyTensor&, const AnyTensor&) = nullptr;
};

/// What an op's backward function returns: one gradient for each input. An empty one counts as zero.
using Gradients = std::vector<AnyTensor>;

/// For each input of an op, whether anyone needs its gradient.
using Wanted = std::vector<bool>;

/// Records the ops that this thread runs, until it differentiates them in reverse order or its scope ends.
/// Without a tape nothing is recorded, and layers run as for inference.
class Tape {
 public:
  struct Operand {
    TensorId id;
    Shape shape;

    template <class T, class Device>
    Operand(const Tensor<T, Device>& tensor) : id(tensor.id()), shape(tensor.shape()) {}
  };

  struct Entry {
    TensorId output;
    std::vector<Operand> inputs;
    std::function<Gradients(const AnyTensor&, const Wanted&)> backward;
    Activity activity = Profile::current() != nullptr ? Profile::current()->running : Activity{};
    std::function<AnyTensor()> remake{};  ///< If set, makes the output again from what `backward` keeps anyway.
  };

  /// The tape that is recording on this thread, or null.
  static Tape* current() {
    Tape* tape = innermost();
    while (tape != nullptr && tape->used_) tape = tape->outer_;
    return tape;
  }

  void append(Entry entry) { entries_.push_back(std::move(entry)); }

  /// The entry of the op that made a tensor, or null. Identities only grow, so the entries are in their order.
  Entry* entry_of(TensorId output) {
    const auto before = [](const Entry& entry, TensorId id) { return entry.output < id; };
    const auto found = std::lower_bound(entries_.begin(), entries_.end(), output, before);
    return found != entries_.end() && found->output == output ? &*found : nullptr;
  }

  /// The gradient of the one-element `loss` with respect to each source, which may be any tensor; zeros for those that
  /// it does not depend on. This uses the tape up: each op's saved tensors are freed as soon as it is passed.
  template <class Loss, class Source = Loss>
  std::vector<Source> gradients(const Loss& loss, const std::vector<Source>& sources) {
    return gradients(loss, sources, unit_gradient(loss));
  }

  /// The same, but calls `ready(i, gradient)` once for each of the distinct sources, as soon as its gradient is
  /// complete.
  template <class Tensor, class Ready>
  void each_gradient(const Tensor& loss, const std::vector<Tensor>& sources, const Ready& ready) {
    std::unordered_map<TensorId, std::size_t> waiting;
    for (std::size_t i = 0; i < sources.size(); ++i) waiting[sources[i].id()] = i;
    const auto hand_over = [&](TensorId id, const AnyTensor& gradient) {
      const auto source = waiting.extract(id);
      if (!source) return;
      ready(source.mapped(),
            gradient.defined() ? gradient.as<Tensor>() : Tensor::zeros(sources[source.mapped()].shape()));
    };
    Found found = propagate(loss.id(), unit_gradient(loss), {sources.begin(), sources.end()}, hand_over);
    for (const Tensor& source : sources) hand_over(source.id(), found[source.id()]);
  }

  /// The same, from a tensor of any shape and the gradient `dy` that reaches it.
  template <class Output, class Source = Output>
  std::vector<Source> gradients(const Output& y, const std::vector<Source>& sources, const Output& dy) {
    const Gradients found = erased_gradients(y, {sources.begin(), sources.end()}, dy);
    std::vector<Source> result;
    result.reserve(sources.size());
    for (std::size_t i = 0; i < sources.size(); ++i) {
      result.push_back(found[i].defined() ? found[i].as<Source>() : Source::zeros(sources[i].shape()));
    }
    return result;
  }

  /// The same for sources of mixed types, with empty gradients in place of zeros.
  Gradients erased_gradients(const Operand& y, const std::vector<Operand>& sources, const AnyTensor& dy) {
    require(dy.shape() == y.shape, "gradients: the output is ", y.shape, " but its gradient is ", dy.shape());
    Found found = propagate(y.id, dy, sources);
    Gradients result;
    for (const Operand& source : sources) result.push_back(found[source.id]);
    return result;
  }

 private:
  using Found = std::unordered_map<TensorId, AnyTensor>;
  friend struct NoTape;

  static Tape*& innermost() {
    thread_local Tape* tape = nullptr;
    return tape;
  }

  template <class Loss>
  static Loss unit_gradient(const Loss& loss) {
    require(loss.count() == 1, "gradients: the loss has the shape ", loss.shape(), "; sum or average it first");
    return Loss::ones(loss.shape());
  }

  /// `complete` hears of a source's gradient once the first op that read the source has been passed.
  Found propagate(TensorId loss, const AnyTensor& d_loss, const std::vector<Operand>& sources,
                  const std::function<void(TensorId, const AnyTensor&)>& complete = {}) {
    require(!std::exchange(used_, true), "gradients: a tape serves once; make a new one for each step");
    std::unordered_set<TensorId> kept;
    for (const Operand& source : sources) kept.insert(source.id);
    require(kept.contains(loss) || entry_of(loss) != nullptr,
            "gradients: the loss was not computed while this tape was recording");

    std::unordered_set<TensorId> dependent = kept;
    std::unordered_map<TensorId, const Entry*> first_reader;
    for (const Entry& entry : entries_) {
      for (const Operand& input : entry.inputs) {
        if (complete && kept.contains(input.id)) first_reader.emplace(input.id, &entry);
        if (dependent.contains(input.id)) dependent.insert(entry.output);
      }
    }

    const Scoped<Tape*> paused(innermost(), nullptr);
    Found found{{loss, d_loss}};
    for (; !entries_.empty(); entries_.pop_back()) {
      const Entry& entry = entries_.back();
      if (!found.contains(entry.output)) continue;
      const AnyTensor dy = found[entry.output];
      if (!kept.contains(entry.output)) found.erase(entry.output);
      Wanted wanted;
      for (const Operand& input : entry.inputs) wanted.push_back(dependent.contains(input.id));
      if (std::find(wanted.begin(), wanted.end(), true) != wanted.end()) pass_back(entry, dy, wanted, found);
      for (const Operand& input : entry.inputs) {
        if (first_reader[input.id] == &entry && found.contains(input.id)) complete(input.id, found[input.id]);
      }
    }
    return found;
  }

  static void pass_back(const Entry& entry, const AnyTensor& dy, const Wanted& wanted, Found& found) {
    const Timed timed({entry.activity.kind, entry.activity.weights, true});
    const Gradients gradients = entry.backward(dy, wanted);
    require(gradients.size() == wanted.size(), "gradients: an op with ", wanted.size(), " inputs returned ",
            gradients.size(), " gradients");
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!wanted[i] || !gradients[i].defined()) continue;
      require(gradients[i].shape() == entry.inputs[i].shape, "gradients: an op returned a gradient of shape ",
              gradients[i].shape(), " for an input of shape ", entry.inputs[i].shape);
      found[entry.inputs[i].id].accumulate(gradients[i]);
    }
  }

  std::vector<Entry> entries_;
  bool used_ = false;
  Tape* outer_ = innermost();
  Scoped<Tape*> recording_{innermost(), this};
};

/// Suspends recording on this thread until the end of the scope.
struct NoTape {
  Scoped<Tape*> paused{Tape::innermost(), nullptr};
};

inline bool recording() { return Tape::current() != nullptr; }

/// Returns `output`, noted on the tape, if there is one, as a function of `inputs`. `backward(dy)` turns the output's
/// gradient into `Gradients`. It may take a `Wanted` as well, to skip costly ones.
template <class Tensor, class Backward>
Tensor record(const Tensor& output, std::vector<Tape::Operand> inputs, Backward backward) {
  if (!recording()) return output;
  Tensor result = output.detached();  // A new identity, even if the op handed back one of its inputs.
  const auto erased = [backward = std::move(backward)](const AnyTensor& dy, [[maybe_unused]] const Wanted& wanted) {
    if constexpr (std::is_invocable_v<const Backward&, const Tensor&, const Wanted&>) {
      return backward(dy.as<Tensor>(), wanted);
    } else {
      return backward(dy.as<Tensor>());
    }
  };
  Tape::current()->append({result.id(), std::move(inputs), erased});
  return result;
}

/// Says that a recorded tensor is cheaper to make again than to keep.
template <class Tensor, class Remake>
void offer_remake(const Tensor& recorded, const Remake& remake) {
  if (recording()) Tape::current()->entry_of(recorded.id())->remake = remake;
}

/// A function that gives an op's input back in the backward pass. It keeps the input only if nothing can remake it.
template <class Tensor>
std::function<Tensor()> saved(const Tensor& input) {
  const Tape::Entry* entry = recording() ? Tape::current()->entry_of(input.id()) : nullptr;
  if (entry == nullptr || !entry->remake) return [input] { return input; };
  return [remake = entry->remake, activity = entry->activity] {
    const Timed timed({activity.kind, activity.weights, true});
    return remake().template as<Tensor>();
  };
}

}  // namespace agd
