// A tiny network trained from scratch: it learns to take the noise out of blocky pictures.

#include <agd/agd.hpp>
#include <iostream>

using Floats = agd::Tensor<float>;

struct Denoiser : agd::nn::Module<Floats> {
  agd::nn::ConvNorm2d<Floats> hidden{3, 16};
  agd::nn::Conv2d<Floats> out{16, 3};

  Floats operator()(const Floats& x) const { return x + out(hidden(x, {.relu = true})); }

  void list(agd::nn::Inventory<Floats>& all) const override {
    all.add("hidden", hidden);
    all.add("out", out);
  }
};

int main() {
  agd::Random random(/*seed=*/1);
  const auto pictures = [&] {
    return reshape(broadcast_to(random.uniform<Floats>({4, 2, 1, 2, 1, 3}), {4, 2, 8, 2, 8, 3}), {4, 16, 16, 3});
  };
  const auto noisy = [&](const Floats& clean) { return clean + random.normal<Floats>(clean.shape(), 0, 0.2); };

  const Denoiser model;
  agd::nn::AdamW adam(model.parameters(), /*rate=*/5e-3);
  for (int step = 0; step < 600; ++step) {
    const Floats clean = pictures();
    agd::Tape tape;
    adam.step(tape.gradients(mean(abs(model(noisy(clean)) - clean)), adam.parameters));
  }

  const Floats clean = pictures(), input = noisy(clean);  // With no tape, the model runs as for inference.
  std::cout << "share of the noise that is left: " << mean(abs(model(input) - clean)) / mean(abs(input - clean))
            << '\n';
}
