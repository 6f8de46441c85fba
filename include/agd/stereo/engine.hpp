#pragma once

// What a `Matcher` knows of its network. It is little, so that a program that links `agd::precompiled` compiles none.

#include <filesystem>
#include <memory>

#include "agd/stereo/buffers.hpp"
#include "agd/stereo/request.hpp"

namespace agd::agdnet {
template <class Tensor>
struct Network;
}

namespace agd::stereo {

struct Engine {
  virtual ~Engine() = default;
  virtual Estimate match(const Image& left, const Image& right, const Request& request) const = 0;
  virtual Index memory_needed(Index width, Index height, const Request& request) const = 0;
};

template <class Stored, class Device>
std::shared_ptr<const Engine> make_engine(const agdnet::Network<Tensor<float, Device>>& network);

template <class Stored, class Device>
std::shared_ptr<const Engine> load_engine(const std::filesystem::path& weights);

/// `KIND` is `template` or `extern template`.
#define AGD_CPU_ENGINES(KIND, Stored)                                                                 \
  KIND std::shared_ptr<const Engine> make_engine<Stored, Cpu>(const agdnet::Network<Tensor<float>>&); \
  KIND std::shared_ptr<const Engine> load_engine<Stored, Cpu>(const std::filesystem::path&)

#ifdef AGD_PRECOMPILED
AGD_CPU_ENGINES(extern template, float);
AGD_CPU_ENGINES(extern template, bf16);
#endif

}  // namespace agd::stereo
