// Tensors and gradients: a line is fitted to noisy points by plain gradient descent.

#include <agd/agd.hpp>
#include <iostream>

int main() {
  using Floats = agd::Tensor<float>;
  agd::Random random(/*seed=*/0);
  const Floats x = random.uniform<Floats>({200}, -1, 1);
  const Floats y = 3 * x - 1 + random.normal<Floats>({200}, 0, 0.01);

  Floats slope = Floats::zeros({}), offset = Floats::zeros({});
  for (int step = 0; step < 100; ++step) {
    agd::Tape tape;  // Records what follows.
    const Floats error = slope * x + offset - y;
    const auto gradients = tape.gradients(mean(error * error), {slope, offset});
    slope = slope - gradients[0] / 2;
    offset = offset - gradients[1] / 2;
  }
  std::cout << "y = " << slope << " x + " << offset << '\n';
}
