#pragma once

#include <atomic>
#include <concepts>
#include <memory>
#include <utility>
#include <vector>

#include "agd/core/loops.hpp"

namespace agd {

/// Names a tensor on the tape. Zero is no tensor.
using TensorId = std::uint64_t;

inline TensorId new_tensor_id() {
  static std::atomic<TensorId> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

template <class T>
struct Fill {
  T value;
  AGD_HOST_DEVICE void operator()(T& element) const { element = value; }
};

struct Assign {
  template <class To, class From>
  AGD_HOST_DEVICE void operator()(To& to, const From& from) const {
    to = static_cast<To>(from);
  }
  /// g++ vectorises a copy of integers, but not one of structs.
  AGD_HOST_DEVICE void operator()(bf16& to, const bf16& from) const { to.bits = from.bits; }
};

/// A cheap handle to a strided array. Copies of the handle share the elements, as pointers do, and count as one
/// tensor for gradients. Ops never change their arguments.
template <class T, class Device = Cpu>
class Tensor {
 public:
  using Element = T;
  template <class U>
  using With = Tensor<U, Device>;
  using Widened = With<Wide<T>>;
  static constexpr Device device{};
  static constexpr bool on_cpu = std::same_as<Device, Cpu>;

  /// No tensor: what an optional argument is when it is left out.
  Tensor() = default;

  // Handles are copied everywhere and never in an inner loop. Inlining that would only slow the compiler down.
  [[gnu::noinline]] Tensor(const Tensor&) = default;
  [[gnu::noinline]] Tensor(Tensor&& other) noexcept { *this = std::move(other); }
  [[gnu::noinline]] Tensor& operator=(const Tensor&) = default;
  [[gnu::noinline]] ~Tensor() = default;

  /// Leaves `other` undefined, not pointing at elements that their new sole owner may overwrite.
  [[gnu::noinline]] Tensor& operator=(Tensor&& other) noexcept {
    storage_ = std::exchange(other.storage_, {});
    view_ = std::exchange(other.view_, {});
    id_ = std::exchange(other.id_, 0);
    return *this;
  }

  /// Uninitialised elements.
  [[gnu::noinline]] static Tensor empty(const Shape& shape) {
    require(shape.count() < Index{1} << 56, "out of memory: a tensor of shape ", shape, " is too large");
    auto storage = Device::allocate(shape.count() * Index{sizeof(T)});
    const View<T> view{static_cast<T*>(storage.get()), shape};
    return {std::move(storage), view};
  }

  static Tensor full(const Shape& shape, T value) {
    Tensor result = empty(shape);
    for_each(Device{}, Fill<T>{value}, result.view());
    return result;
  }

  static Tensor zeros(const Shape& shape) { return full(shape, T(0)); }
  static Tensor ones(const Shape& shape) { return full(shape, T(1)); }

  /// A copy of `values`, in which the last axis runs fastest.
  static Tensor from(const Shape& shape, const std::vector<T>& values) {
    require(std::ssize(values) == shape.count(), "from: ", values.size(), " values do not fill the shape ", shape);
    Tensor result = empty(shape);
    Device::upload(result.data(), values.data(), shape.count() * Index{sizeof(T)});
    return result;
  }

  /// 0, 1, … `count` − 1.
  static Tensor arange(Index count) {
    std::vector<T> values(Shape{count}.count());
    for (Index i = 0; i < count; ++i) values[i] = static_cast<T>(i);
    return from({count}, values);
  }

  /// The caller's memory, without a copy. It must outlive the tensor and any tape that uses it.
  static Tensor borrow(const View<T>& view) { return {nullptr, view}; }

  bool defined() const { return id_ != 0; }
  TensorId id() const { return id_; }
  const View<T>& view() const { return view_; }
  T* data() const { return view_.data; }
  const Shape& shape() const { return view_.shape; }
  int rank() const { return shape().rank(); }
  Index count() const { return defined() ? shape().count() : 0; }
  Index size(int axis) const { return shape()[shape().checked_axis("size", axis)]; }

  /// The element at one index for each axis. Unchecked.
  template <class... Indices>
  T& operator()(Indices... indices) const
    requires on_cpu
  {
    return view_(indices...);
  }

  /// The elements, with the last axis running fastest.
  std::vector<T> to_vector() const {
    std::vector<T> values(count());
    Device::download(values.data(), dense().data(), count() * Index{sizeof(T)});
    return values;
  }

  /// The only element.
  T item() const {
    require(count() == 1, "item: the shape ", shape(), " does not hold exactly one element");
    return to_vector()[0];
  }

  /// A function that gives the present value of the only element. Until it is called, nothing waits for the device.
  std::function<T()> item_later() const {
    require(count() == 1, "item: the shape ", shape(), " does not hold exactly one element");
    return [read = Device::download_later(data(), sizeof(T))] {
      T value;
      read(&value);
      return value;
    };
  }

  /// The same tensor, also for gradients, with its elements copied if they have gaps.
  [[gnu::noinline]] Tensor dense() const {
    Tensor result = view_.is_dense() ? *this : clone();
    result.id_ = id_;
    return result;
  }

  // The rest is unknown to the tape: these are the tools that ops are written with.

  /// Whether no other tensor can see these elements.
  bool is_sole_owner() const { return storage_.use_count() == 1; }

  /// Another view of the same elements.
  [[gnu::noinline]] Tensor viewed(const View<T>& view) const { return {storage_, view}; }

  /// One index of the first axis, without that axis.
  Tensor viewed_at(Index index) const { return viewed(view_[index]); }

  /// The elements in another shape of the same count, copied if they have gaps.
  [[gnu::noinline]] Tensor dense_as(const Shape& other) const {
    const Tensor source = dense();
    return source.viewed({source.data(), other});
  }

  /// The same elements, through which no gradient flows back.
  Tensor detached() const { return defined() ? viewed(view_) : Tensor(); }

  /// Overwrites the elements with those of `source`, broadcast and converted.
  template <class U>
  void assign(const Tensor<U, Device>& source) const {
    require(defined() && source.defined(), "assign: a tensor is undefined (default-constructed)");
    for_each(Device{}, Assign{}, view_, source.view().broadcast_to(shape()));
  }

  /// A copy with elements of its own.
  template <class U = T>
  Tensor<U, Device> clone() const {
    if (!defined()) return {};
    auto copy = Tensor<U, Device>::empty(shape());
    copy.assign(*this);
    return copy;
  }

  /// The same values as another type, copied only if need be.
  template <class U>
  Tensor<U, Device> as() const {
    if constexpr (std::is_same_v<U, T>) {
      return *this;
    } else {
      return clone<U>();
    }
  }

  /// The same values on another device, copied only if need be.
  template <class Target>
  Tensor<T, Target> to(Target) const {
    if constexpr (std::is_same_v<Target, Device>) {
      return *this;
    } else {
      if (!defined()) return {};
      auto copy = Tensor<T, Target>::empty(shape());
      (on_cpu ? Target::upload : Device::download)(copy.data(), dense().data(), count() * Index{sizeof(T)});
      return copy;
    }
  }

 private:
  Tensor(std::shared_ptr<void> storage, const View<T>& view)
      : storage_(std::move(storage)), view_(view), id_(new_tensor_id()) {}

  std::shared_ptr<void> storage_;
  View<T> view_;
  TensorId id_ = 0;
};

}  // namespace agd
