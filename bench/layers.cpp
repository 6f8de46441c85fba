#include <algorithm>
#include <vector>

#include "cases.hpp"

namespace bench {
namespace {

/// Adds a forward and a backward case. Without `flops`, the work is to read the inputs and write the output once.
template <class Device, class T = float, class Layer>
void add_layer(const std::string& name, const std::vector<Shape>& shapes, const Shape& output, Layer layer,
               double flops = 0, double passes_back = 2) {
  Index elements = output.count();
  for (const Shape& shape : shapes) elements += shape.count();
  const auto bytes = static_cast<double>(elements * sizeof(T));
  const auto make = [](const Shape& shape) { return some_values<T, Device>(shape); };
  const auto make_inputs = [=] {
    std::vector<Tensor<T, Device>> inputs(shapes.size());
    std::transform(shapes.begin(), shapes.end(), inputs.begin(), make);
    return inputs;
  };
  add_case(name + "/forward/" + precision_name<T>, {flops, bytes},
           [=]() -> Run { return [=, inputs = make_inputs()] { return seconds_of([&] { layer(inputs); }); }; });
  add_case(name + "/backward/" + precision_name<T>, {passes_back * flops, 2 * bytes}, [=]() -> Run {
    return [=, inputs = make_inputs(), dy = make(output)] {
      Tape tape;
      const Tensor<T, Device> y = layer(inputs);
      return seconds_of([&] { tape.gradients(y, inputs, dy); });
    };
  });
}

/// The layers that run in either precision.
template <class Device, class T>
void add_volume_layers(const Shape& volume) {
  const Shape features{1, volume[2], volume[3], 320}, extra = features.with(3, 12);
  add_layer<Device, T>("batch_norm_add_relu", {volume, volume}, volume,
                       [norm = nn::BatchNorm<Tensor<float, Device>>(volume[4])](const auto& x) {
                         return batch_norm(x[0], moments(x[0]), norm.weight, norm.bias, {x[1], true});
                       });
  add_layer<Device, T>("relu", {volume}, volume, [](const auto& x) { return relu(x[0]); });
  for (const Matching matching : {Matching::distance, Matching::correlation}) {
    add_layer<Device, T>(matching == Matching::distance ? "cost_volume/distance" : "cost_volume/correlation",
                         {features, features, extra, extra}, volume.with(4, 64), [=](const auto& x) {
                           return cost_volume(Stereo{x[0], x[1]}, {volume[1], 40, matching}, {x[2], x[3]});
                         });
  }
}

/// CATs' layers, at their sizes for one pair.
template <class Device, class T>
void add_transformer_layers() {
  const Shape tokens{1, 8, 256, 384}, hidden = tokens.with(3, 1536), qkv = tokens.with(3, 1152), flow{32, 2, 16, 16};
  const auto weights = [](const Shape& shape) { return some_values<float, Device>(shape); };
  add_layer<Device, T>(
      "linear", {tokens}, hidden, [w = weights({1536, 384})](const auto& x) { return linear(x[0], w); },
      2.0 * 2048 * 384 * 1536, /*passes_back=*/1);
  add_layer<Device, T>("layer_norm", {tokens}, tokens,
                       [w = weights({384})](const auto& x) { return layer_norm(x[0], w, w); });
  add_layer<Device, T>("gelu", {hidden}, hidden, [](const auto& x) { return gelu(x[0]); });
  add_layer<Device, T>(
      "attention/cells", {qkv}, tokens, [](const auto& x) { return attention(x[0], 6); }, 4.0 * 2048 * 384 * 256);
  add_layer<Device, T>("attention/levels", {qkv}, tokens, [](const auto& x) { return attention(x[0], 6, 1); });
  add_layer<Device, T>("max_pool", {{2, 128, 128, 64}}, {2, 64, 64, 64},
                       [](const auto& x) { return max_pool(x[0], 3, 2, 1); });
  add_layer<Device, T>("max", {{8, 256, 256}}, {8, 256}, [](const auto& x) { return max(x[0], {1}); });
  add_layer<Device, T>("l2_normalize", {{512, 1024}}, {512, 1024}, [](const auto& x) { return l2_normalize(x[0]); });
  add_layer<Device, T>("resize_bilinear", {{2, 64, 64, 256}}, {2, 16, 16, 256},
                       [](const auto& x) { return resize_bilinear(x[0], 16, 16, true); });
  add_layer<Device, T>("soft_argmax", {{1, 16, 16, 256}}, {1, 2, 256},
                       [places = weights({16})](const auto& x) { return cast<T>(soft_argmax(x[0], places, places)); });
  add_layer<Device, T>("end_point_error", {flow}, {},
                       [truth = weights(flow)](const auto& x) { return cast<T>(end_point_error(x[0], truth)); });
}

template <class Device>
void add_adam(Index count) {
  add_case("adam/step/fp32", {.bytes = 7 * 4 * static_cast<double>(count)}, [=]() -> Run {
    return [adam = nn::Adam<Tensor<float, Device>>({some_values<float, Device>({count})}),
            gradient = some_values<float, Device>({count})]() mutable {
      return seconds_of([&] { adam.step({gradient}); });
    };
  });
}

template <class Device>
void add_layers(Device, Index height, Index width, Index range) {
  const Shape stem{1, height / 2, width / 2, 32}, query = stem.with(3, 4), map{1, height, width};
  const Shape volume{1, range / 4, height / 4, width / 4, 32}, scores = volume.axes(0, 4);
  const auto pixels = static_cast<double>(stem[1] * stem[2]);

  add_volume_layers<Device, float>(volume);
  add_volume_layers<Device, bf16>(volume);
  add_layer<Device>("softmax", {scores}, scores, [](const auto& x) { return softmax(x[0], 1); });
  add_layer<Device>("upsample", {scores}, {1, range / 4, height, width}, [=](const auto& x) {
    return upsample(x[0], {1, range / 4, height, width});
  });
  add_layer<Device>(
      "criss_cross_attention", {query, query, stem}, stem,
      [](const auto& x) { return criss_cross_attention(x[0], x[1], x[2]); },
      2 * (4 + 32) * pixels * static_cast<double>(stem[1] + stem[2] - 1));
  add_layer<Device>("channel_attention", {stem}, stem, [](const auto& x) { return channel_attention(x[0], 4); });
  add_layer<Device>("soft_argmin", {scores}, map, [=](const auto& x) {
    return soft_argmin(x[0], {range, height, width});
  });
  add_layer<Device>("masked_smooth_l1", {map, map}, {},
                    [](const auto& x) { return masked_smooth_l1(x[0], x[1], 192); });
  add_layer<Device>(
      "matmul", {{1024, 1024}, {1024, 1024}}, {1024, 1024}, [](const auto& x) { return matmul(x[0], x[1]); }, 0x2p30);
  add_transformer_layers<Device, float>();
  add_transformer_layers<Device, bf16>();
  add_adam<Device>(6'912'074);
}

}  // namespace

void add_other_layers(Index height, Index width, Index range) {
  on_device([&](auto device) { add_layers(device, height, width, range); });
}

}  // namespace bench
