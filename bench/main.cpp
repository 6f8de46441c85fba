#include <benchmark/benchmark.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstring>
#include <iostream>
#include <vector>

#include "cases.hpp"

namespace bench {
namespace {

double best_seconds(const std::function<void()>& action) {
  double best = seconds_of(action);
  for (int i = 0; i < 4; ++i) best = std::min(best, seconds_of(action));
  return best;
}

/// Every thread multiplies small matrices that stay in its nearest cache.
template <class Product>
double product_flops() {
  constexpr Index rows = 12, columns = 32, depth = 128, repeats = 20'000;
  const auto run = [](Index) {
    const Floats a = some_values({rows, depth}), b = some_values({depth, columns}), c = Floats::empty({rows, columns});
    for (Index i = 0; i < repeats; ++i) {
      multiply(Product{.rows = rows,
                       .columns = columns,
                       .depth = depth,
                       .a = a.data(),
                       .a_row_step = depth,
                       .b = b.data(),
                       .b_depth_step = columns,
                       .c = c.data(),
                       .c_row_step = columns});
      benchmark::ClobberMemory();
    }
  };
  return 2.0 * rows * columns * depth * repeats * threads() / best_seconds([&] { parallel_for(threads(), run); });
}

double peak_flops() {
#ifdef __x86_64__
  if (cpu::selected_kernels() >= cpu::Kernels::avx512) return product_flops<cpu::avx512::Product<>>();
  if (cpu::selected_kernels() == cpu::Kernels::avx2) return product_flops<cpu::avx2::Product<>>();
#endif
  return product_flops<cpu::portable::Product<>>();
}

/// Bytes read and written by a copy that no cache holds.
double peak_bytes() {
  const Floats from = Floats::ones({64, 1 << 20}), to = from.clone();
  const auto copy = [&](Index i) { std::memcpy(&to(i), &from(i), sizeof(float) << 20); };
  return 8.0 * static_cast<double>(from.count()) / best_seconds([&] { parallel_for(64, copy); });
}

/// A large fp32 product, and a large copy.
template <class Device>
Work gpu_peak() {
  const auto square = some_values<float, Device>({4096, 4096}), large = some_values<float, Device>({1 << 22, 16});
  return {0x2p36 / best_seconds([&] { matmul(square, square); }),
          8.0 * static_cast<double>(large.count()) / best_seconds([&] { large.clone(); })};
}

const Work& peak() {
  static const Work measured = on_device([]<class Device>(Device) {
    if constexpr (std::is_same_v<Device, Cpu>) {
      return Work{peak_flops(), peak_bytes()};
    } else {
      return gpu_peak<Device>();
    }
  });
  return measured;
}

int run_benchmarks(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, [] {
    std::cout
        << "layer_benchmarks [--size H W] [--max-disparity N] [--threads N] [--kernels NAME] [--device cpu|cuda]\n"
           "                 [--conv N,D,H,W,IN,OUT,KERNEL,STRIDE,DILATION]...\n";
    benchmark::PrintDefaultHelp();
  });
  std::array<Index, 2> size{384, 1248};
  Index range = 192;
  int thread_count = threads();
  std::string kernels = cpu::name(cpu::best_kernels());
  std::vector<std::array<Index, 9>> convs;
  CLI::App options;
  std::string device = "cpu";
  options.add_option("--device", device)->check(CLI::IsMember({"cpu", "cuda"}));
  options.add_option("--size", size)->check(CLI::Range(16, 32768));
  options.add_option("--max-disparity", range)->check(CLI::Range(16, 4096));
  options.add_option("--threads", thread_count);
  options.add_option("--kernels", kernels);
  options.add_option("--conv", convs)->delimiter(',')->check(CLI::PositiveNumber);
  options.parse(argc, argv);
  on_gpu = device == "cuda";
  require(on_device([](auto tag) { return std::is_same_v<decltype(tag), Cpu>; }) != on_gpu,
          "--device cuda is not available: this program was built without -DAGD_CUDA=ON");
  set_threads(thread_count);
  cpu::select_kernels(cpu::kernels_named(kernels));

  for (const auto& c : convs) add_conv({c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7], c[8]});
  if (convs.empty()) add_network_convs(round_up(size[0], 16), round_up(size[1], 16), round_up(range, 16));
  if (convs.empty()) add_other_layers(round_up(size[0], 16), round_up(size[1], 16), round_up(range, 16));
  benchmark::AddCustomContext("kernels", on_gpu ? device : join(kernels, " on ", threads(), " threads"));
  benchmark::AddCustomContext("peak", join(peak().flops / 1e9, " GFLOP/s, ", peak().bytes / 1e9, " GB/s"));
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}

}  // namespace

double seconds_of(const std::function<void()>& action) {
  const auto wait = [] { on_device([](auto device) { device.synchronize(); }); };
  wait();
  const auto start = std::chrono::steady_clock::now();
  action();
  wait();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Floats some_values(const Shape& shape) {
  const auto values = Random(shape.count()).uniform<Floats>({10'007}, -1, 1);  // Drawing each one would take seconds.
  const Floats repeated =
      reshape(broadcast_to(values, {divide_up(shape.count(), values.count()), values.count()}), {-1});
  return reshape(slice(repeated, 0, 0, shape.count()), shape);
}

void add_case(const std::string& name, Work work, std::function<Run()> prepare) {
  const auto measure = [work, prepare = std::move(prepare)](benchmark::State& state) {
    Run run;
    try {
      run = prepare();
    } catch (const std::exception& error) {
      return state.SkipWithError(error.what());
    }
    run();
    double seconds = 0;
    while (state.KeepRunning()) {
      const double once = run();
      state.SetIterationTime(once);
      seconds += once;
    }
    const bool arithmetic = work.flops > 0;
    const double rate = (arithmetic ? work.flops : work.bytes) * static_cast<double>(state.iterations()) / seconds;
    state.counters[arithmetic ? "GFLOP/s" : "GB/s"] = rate / 1e9;
    state.counters["%peak"] = 100 * rate / (arithmetic ? peak().flops : peak().bytes);
  };
  benchmark::RegisterBenchmark(name.c_str(), measure)->UseManualTime()->Unit(benchmark::kMillisecond);
}

}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::run_benchmarks(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "layer_benchmarks: " << error.what() << '\n';
    return 1;
  }
}
