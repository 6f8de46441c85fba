#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agd/core/random.hpp"
#include "agd/core/scoped.hpp"

namespace agd::nn {

template <class Tensor>
struct Named {
  std::string name;
  Tensor tensor;
  bool trained;  ///< False for state that has no gradient, such as running statistics.
};

template <class Tensor>
class Module;

/// Collects a module's tensors under dotted names. Undefined tensors and absent modules are left out.
template <class Tensor>
class Inventory {
 public:
  void parameter(const std::string& name, const Tensor& tensor) { push(name, tensor, true); }
  void buffer(const std::string& name, const Tensor& tensor) { push(name, tensor, false); }

  void add(const std::string& name, const Module<Tensor>& child) {
    const Scoped nested(prefix_, prefix_ + name + ".");
    child.list(*this);
  }

  template <class Child>
  void add(const std::string& name, const std::optional<Child>& child) {
    if (child) add(name, *child);
  }

  template <class Child>
  void add(const std::string& name, const std::vector<Child>& children) {
    for (std::size_t i = 0; i < children.size(); ++i) add(join(name, '.', i), children[i]);
  }

  const std::vector<Named<Tensor>>& entries() const { return entries_; }

 private:
  void push(const std::string& name, const Tensor& tensor, bool trained) {
    if (!tensor.defined()) return;
    require(names_.insert(prefix_ + name).second, "list: two tensors of a module are called ", prefix_, name);
    entries_.push_back({prefix_ + name, tensor, trained});
  }

  std::string prefix_;
  std::set<std::string> names_;
  std::vector<Named<Tensor>> entries_;
};

/// Anything with weights, which are `Tensor`s. It only has to name them; a copy of a module shares them. Layers with
/// `float` weights also take bf16 activations, and answer in kind.
template <class Tensor>
class Module {
 public:
  virtual ~Module() = default;
  virtual void list(Inventory<Tensor>& all) const = 0;

  /// All that a weights file holds.
  std::vector<Named<Tensor>> state() const {
    Inventory<Tensor> all;
    list(all);
    return all.entries();
  }

  /// The tensors that are trained. One that several layers share stands once.
  std::vector<Named<Tensor>> named_parameters() const {
    std::vector<Named<Tensor>> trained;
    std::set<TensorId> seen;
    for (const Named<Tensor>& entry : state()) {
      if (entry.trained && seen.insert(entry.tensor.id()).second) trained.push_back(entry);
    }
    return trained;
  }

  std::vector<Tensor> parameters() const {
    std::vector<Tensor> tensors;
    for (const Named<Tensor>& entry : named_parameters()) tensors.push_back(entry.tensor);
    return tensors;
  }
};

/// Where the layers that this thread constructs get their first weights. If it is empty, they get zeros.
inline std::optional<Random>& weight_source() {
  thread_local std::optional<Random> source = Random(0);
  return source;
}

inline void seed_weights(std::uint64_t seed) { weight_source() = Random(seed); }

/// Within its scope, layers skip drawing weights, which is slow and wasted if a file is about to replace them.
struct SkipInitialization {
  Scoped<std::optional<Random>> skipping{weight_source(), std::nullopt};
};

template <class Tensor>
Tensor normal_weights(const Shape& shape, double deviation) {
  auto& source = weight_source();
  return source ? source->normal<Tensor>(shape, 0, deviation) : Tensor::zeros(shape);
}

template <class Tensor>
Tensor uniform_weights(const Shape& shape, double bound) {
  auto& source = weight_source();
  return source ? source->uniform<Tensor>(shape, -bound, bound) : Tensor::zeros(shape);
}

}  // namespace agd::nn
