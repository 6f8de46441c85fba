#include <utility>

#include "cases.hpp"

namespace bench {

template <class T, class Device>
void add_conv_in(const ConvShape& s) {
  Shape x{s.batch}, w{s.out};
  std::string size;
  for (const Index extent : s.spatial()) {
    x.push_back(extent);
    w.push_back(s.kernel);
    size += join('x', extent);
  }
  x.push_back(s.in);
  w.push_back(s.in);
  const ConvPlan<Tensor<T, Device>> plan(x, w, {s.stride, s.padding(), s.dilation});
  const Shape y = plan.output_shape();
  // Those of a direct convolution, so Winograd can exceed the machine's peak.
  const Work work{.flops = 2 * static_cast<double>(y.with(-1, 1).count()) * static_cast<double>(w.count())};

  for (const auto& [pass, pass_name] : {std::pair{Pass::forward, "forward"},
                                        {Pass::data_gradient, "data_gradient"},
                                        {Pass::weight_gradient, "weight_gradient"}}) {
    const std::string name = join("conv/", s.batch, size, '/', s.in, "to", s.out, "/k", s.kernel, 's', s.stride, 'd',
                                  s.dilation, '/', pass_name);
    add_case(name + "/" + precision_name<T>, work, [=, pass = pass]() -> Run {
      return [=, input = some_values<T, Device>(x), weights = some_values<float, Device>(w),
              output = some_values<T, Device>(y)] {
        return seconds_of([&] {
          if (pass == Pass::forward) plan.forward(input, weights, {}, output);
          if (pass == Pass::data_gradient) plan.input_gradient(output, weights);
          if (pass == Pass::weight_gradient) plan.weight_gradient(input, output, w);
        });
      };
    });
#ifdef AGD_ONEDNN
    if (on_gpu) continue;
    add_case(join(name, '/', precision_name<T>, "_onednn"), work,
             [s, pass = pass] { return prepare_onednn(s, pass, std::is_same_v<T, bf16>); });
#endif
  }
}

void add_conv(const ConvShape& shape) {
  on_device([&]<class Device>(Device) {
    add_conv_in<float, Device>(shape);
    add_conv_in<bf16, Device>(shape);
  });
}

/// The transposed convolutions are the strided ones, with forward and data gradient swapped.
void add_network_convs(Index height, Index width, Index range) {
  const auto image = [&](Index shrink, Index in, Index out, Index kernel = 3, Index stride = 1, Index dilation = 1) {
    add_conv({1, 1, height / shrink, width / shrink, in, out, kernel, stride, dilation});
  };
  const auto volume = [&](Index shrink, Index in, Index out, Index kernel = 3, Index stride = 1) {
    add_conv({1, range / shrink, height / shrink, width / shrink, in, out, kernel, stride});
  };
  image(1, 3, 32, 3, 2);
  image(2, 32, 32);
  image(2, 32, 4, 1);
  image(2, 32, 32, 1);
  image(2, 32, 64, 3, 2);
  image(2, 32, 64, 1, 2);
  image(4, 64, 64);
  image(4, 64, 128);
  image(4, 64, 128, 1);
  image(4, 128, 128);
  image(4, 128, 128, 3, 1, 2);
  image(4, 320, 128);
  image(4, 128, 12, 1);
  volume(4, 64, 32);
  volume(4, 32, 32);
  volume(4, 32, 32, 1);
  volume(4, 32, 1);
  volume(4, 32, 64, 3, 2);
  volume(8, 64, 64);
  volume(8, 64, 64, 1);
  volume(8, 64, 128, 3, 2);
  volume(16, 128, 128);
}

}  // namespace bench
