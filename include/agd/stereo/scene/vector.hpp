#pragma once

#include <cmath>

#include "agd/stereo/scene/lanes.hpp"

namespace agd::scene {

/// A point, a direction or a colour. In space, x points right, y down and z ahead.
template <class Real>
struct Vector {
  Real x = 0, y = 0, z = 0;

  template <class Other>
  using With = Vector<decltype(std::declval<Real>() * std::declval<Other>())>;

  template <class Other>
  AGD_HOST_DEVICE With<Other> operator+(const Vector<Other>& b) const {
    return {x + b.x, y + b.y, z + b.z};
  }
  template <class Other>
  AGD_HOST_DEVICE With<Other> operator-(const Vector<Other>& b) const {
    return {x - b.x, y - b.y, z - b.z};
  }
  template <class Other>
  AGD_HOST_DEVICE With<Other> operator*(const Vector<Other>& b) const {
    return {x * b.x, y * b.y, z * b.z};
  }
  template <class Other>
  AGD_HOST_DEVICE With<Other> operator*(const Other& s) const {
    return {x * s, y * s, z * s};
  }
};
using Vec3 = Vector<float>;

template <class Real>
AGD_HOST_DEVICE Vector<Real> all(const Real& value) {
  return {value, value, value};
}

template <class A, class B>
AGD_HOST_DEVICE auto dot(const Vector<A>& a, const Vector<B>& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}

template <class Real>
AGD_HOST_DEVICE Vector<Real> unit(const Vector<Real>& a) {
  return a * (1 / root(dot(a, a)));
}

template <class A, class B, class Share>
AGD_HOST_DEVICE auto mix(const Vector<A>& a, const Vector<B>& b, const Share& share) {
  return a + (b - a) * share;
}

template <class Mask, class Real>
AGD_HOST_DEVICE Vector<Real> choose(const Mask& holds, const Vector<Real>& yes, const Vector<Real>& no) {
  return {choose(holds, yes.x, no.x), choose(holds, yes.y, no.y), choose(holds, yes.z, no.z)};
}

/// Three axes at right angles.
struct Axes {
  Vec3 x{1, 0, 0}, y{0, 1, 0}, z{0, 0, 1};

  template <class Real>
  AGD_HOST_DEVICE Vector<Real> measure(const Vector<Real>& v) const {
    return {dot(x, v), dot(y, v), dot(z, v)};
  }
  template <class Real = float>
  AGD_HOST_DEVICE Vector<Real> combine(const Vector<Real>& v) const {
    return x * v.x + y * v.y + z * v.z;
  }

  Axes scaled(Vec3 s) const { return {x * s.x, y * s.y, z * s.z}; }
  Axes cycled() const { return {y, z, x}; }

  // Turned about z, x and y.
  Axes rolled(float angle) const {
    const float cosine = std::cos(angle), sine = std::sin(angle);
    return {x * cosine + y * sine, y * cosine - x * sine, z};
  }
  Axes pitched(float angle) const { return cycled().rolled(angle).cycled().cycled(); }
  Axes yawed(float angle) const { return cycled().cycled().rolled(angle).cycled(); }
};

}  // namespace agd::scene
