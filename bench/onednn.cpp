// The same convolutions in oneDNN, in the memory layouts that it likes best and with no reordering timed.

#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "cases.hpp"

extern "C" void omp_set_num_threads(int count);  // Each compiler has its own omp.h, which linters cannot read.

namespace bench {
namespace {

using Dims = dnnl::memory::dims;

/// oneDNN 3 merged the descriptor into the primitive descriptor.
template <class Primitive, class... Hint>
auto describer(const dnnl::engine& engine, const Hint&... hint) {
  return [=](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine, arguments..., hint...);
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), engine, hint...);
#endif
  };
}

Run runner(const dnnl::engine& engine, const dnnl::primitive& primitive,
           const std::unordered_map<int, dnnl::memory::desc>& layouts) {
  std::vector<Floats> buffers;
  std::unordered_map<int, dnnl::memory> arguments;
  for (const auto& [role, layout] : layouts) {
    // Rounded, these bits are ordinary numbers in either precision.
    buffers.push_back(some_values({divide_up(static_cast<Index>(layout.get_size()), 4)}).as<bf16>().as<float>());
    arguments.emplace(role, dnnl::memory(layout, engine, buffers.back().data()));
  }
  return [engine, primitive, buffers, arguments, stream = dnnl::stream(engine)]() mutable {
    return seconds_of([&] {
      primitive.execute(stream, arguments);
      stream.wait();
    });
  };
}

}  // namespace

Run prepare_onednn(const ConvShape& s, Pass pass, bool in_bf16) {
  omp_set_num_threads(threads());
  Dims input{s.batch, s.in}, filter{s.out, s.in}, output{s.batch, s.out};
  for (const Index extent : s.spatial()) {
    input.push_back(extent);
    filter.push_back(s.kernel);
    output.push_back(s.reduced(extent));
  }
  const auto any = [&](const Dims& dims) {
    using Type = dnnl::memory::data_type;
    return dnnl::memory::desc(dims, in_bf16 ? Type::bf16 : Type::f32, dnnl::memory::format_tag::any);
  };
  const std::size_t axes = input.size() - 2;
  const auto describe = [&](const auto& make, auto... kind) {
    return make(kind..., dnnl::algorithm::convolution_auto, any(input), any(filter), any(output), Dims(axes, s.stride),
                Dims(axes, s.dilation - 1), Dims(axes, s.padding()), Dims(axes, s.padding()));
  };
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto f =
      describe(describer<dnnl::convolution_forward>(engine),
               pass == Pass::forward ? dnnl::prop_kind::forward_inference : dnnl::prop_kind::forward_training);
  if (pass == Pass::forward) {
    return runner(engine, dnnl::convolution_forward(f),
                  {{DNNL_ARG_SRC, f.src_desc()}, {DNNL_ARG_WEIGHTS, f.weights_desc()}, {DNNL_ARG_DST, f.dst_desc()}});
  }
  if (pass == Pass::data_gradient) {
    const auto d = describe(describer<dnnl::convolution_backward_data>(engine, f));
    return runner(engine, dnnl::convolution_backward_data(d),
                  {{DNNL_ARG_DIFF_SRC, d.diff_src_desc()},
                   {DNNL_ARG_WEIGHTS, d.weights_desc()},
                   {DNNL_ARG_DIFF_DST, d.diff_dst_desc()}});
  }
  const auto w = describe(describer<dnnl::convolution_backward_weights>(engine, f));
  return runner(engine, dnnl::convolution_backward_weights(w),
                {{DNNL_ARG_SRC, w.src_desc()},
                 {DNNL_ARG_DIFF_WEIGHTS, w.diff_weights_desc()},
                 {DNNL_ARG_DIFF_DST, w.diff_dst_desc()}});
}

}  // namespace bench
