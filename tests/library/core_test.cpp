#include <atomic>
#include <cstring>
#include <set>
#include <thread>

#include "support.hpp"

namespace test {

TEST_CASE("views share memory and index by strides") {
  const Doubles x = reshape(Doubles::arange(24), {2, 3, 4});
  const Doubles part = slice(permute(x, {2, 0, 1}), 0, 1, 4, 2);
  CHECK(part.shape() == Shape{2, 2, 3});
  CHECK(part.to_vector() == Values{1, 5, 9, 13, 17, 21, 3, 7, 11, 15, 19, 23});
  part(1, 1, 2) = -1;
  CHECK(x(1, 2, 3) == -1);
  CHECK(reshape(x, {-1, 4}).data() == x.data());
  CHECK(x.clone().data() != x.data());
}

TEST_CASE("a borrowed buffer with gaps goes in without a copy") {
  Values buffer{1, 2, 99, 3, 4, 99};
  const Doubles x = Doubles::borrow({buffer.data(), {2, 2}, {3, 1}});
  CHECK(sum(x).item() == 10);
  x.assign(Doubles::from({2}, {7, 8}));
  CHECK(buffer == Values{7, 8, 99, 7, 8, 99});
}

TEST_CASE("offsets beyond 32 bits do not wrap") {
  CHECK(dense_strides({4, 1 << 16, 1 << 16})[0] == Index{1} << 32);
  CHECK(broadcast_to(Floats::ones({1}), {1 << 20, 1 << 20}).count() == Index{1} << 40);
  check_error([] { Floats::empty({1 << 30, 1 << 30, 1 << 30}); }, {"too many elements"});
  check_error([] { Floats::empty({1 << 30, 1 << 30}); }, {"out of memory"});
  check_error([] { Floats::empty({2, -3}); }, {"negative"});
}

TEST_CASE("broadcasting and reduction match plain loops on random layouts") {
  Random random(1);
  for (int trial = 0; trial < 150; ++trial) {
    const Index most = trial % 10 == 0 ? 60 : 5;
    const Shape shape{random.integer(1, most), random.integer(1, most), random.integer(1, most)};
    Shape small = shape;
    for (int axis = 0; axis < 3; ++axis) small[axis] = random.chance(0.5) ? 1 : shape[axis];
    const Doubles a = random.chance(0.5) ? random.normal<Doubles>(shape)
                                         : permute(random.normal<Doubles>({shape[2], shape[0], shape[1]}), {1, 2, 0});
    const auto b = random.normal<Doubles>(small);
    const Doubles product = Doubles::empty(shape), total = Doubles::zeros(small), largest = Doubles::full(small, -99);
    for (const auto [i, j, k] : indices<3>(shape)) {
      const auto at = &b(i % small[0], j % small[1], k % small[2]) - b.data();
      product(i, j, k) = a(i, j, k) * b.data()[at];
      total.data()[at] += a(i, j, k);
      largest.data()[at] = std::max(largest.data()[at], a(i, j, k));
    }
    CHECK(difference(a * b, product) == 0);
    CHECK(difference(sum_to(small, a), total) < 1e-12);
    CHECK(difference(reduce(Larger{}, small, Identity{}, a), largest) == 0);
  }
}

TEST_CASE("long sums are accurate, and the same on any number of threads") {
  const auto x = Random(2).uniform<Floats>({300'000, 3});
  const auto sums_on = [&](int count) {
    const Threads threads(count);
    return concat({sum(x, {0}), reshape(sum(x), {1})}, 0);
  };
  CHECK(sums_on(1).to_vector() == sums_on(5).to_vector());
  CHECK(difference(sum(x, {0}), sum(cast<double>(x), {0})) < 2e-6);
  CHECK(sum(Floats::ones({20'000'000})).item() == 20'000'000);
}

TEST_CASE("empty tensors and scalars work") {
  CHECK(sum(Doubles::zeros({0, 3}), {0}).to_vector() == Values{0, 0, 0});
  CHECK((Doubles::zeros({0, 3}) + Doubles::ones({3})).shape() == Shape{0, 3});
  CHECK(matmul(Floats::zeros({2, 0}), Floats::zeros({0, 1})).to_vector() == std::vector<float>{0, 0});
  CHECK((Doubles::full({}, 2) * 3).item() == 6);
  CHECK(Doubles().count() == 0);
}

TEST_CASE("tensors print as nested lists, abridged when large") {
  CHECK(join(reshape(Floats::arange(4), {2, 2})) == "[[0, 1],\n [2, 3]]");
  CHECK(join(Floats::arange(2000)) == "[0, 1, 2, ..., 1997, 1998, 1999]");
  CHECK(join(Floats::full({}, 1.5F)) == "1.5");
}

TEST_CASE("random numbers repeat with the seed and have the right distribution") {
  CHECK(Random(7).bits() == Random(7).bits());
  CHECK(std::set{Random(7).bits(), Random(8).bits(), Random(7, 1).bits(), Random(8, 1).bits()}.size() == 4);
  Random random(3);
  const auto normal = random.normal<Doubles>({50'000}, 2, 3), uniform = random.uniform<Doubles>({50'000}, -1, 3);
  CHECK(mean(normal).item() == doctest::Approx(2).epsilon(0.02));
  CHECK(mean((normal - 2) * (normal - 2)).item() == doctest::Approx(9).epsilon(0.02));
  CHECK(mean(uniform).item() == doctest::Approx(1).epsilon(0.02));
  CHECK((min(uniform).item() >= -1 && max(uniform).item() < 3));
  std::set<Index> seen;
  for (int i = 0; i < 100; ++i) seen.insert(random.integer(-1, 2));
  CHECK(seen == std::set<Index>{-1, 0, 1, 2});
}

TEST_CASE("16-bit floats convert exactly and round to even") {
  CHECK(from_fp16(0x3c00) == 1);
  CHECK(from_fp16(0xfbff) == -65504);
  CHECK(from_fp16(1) == 0x1p-24F);
  CHECK(std::bit_cast<bf16>(std::uint16_t{0xc049}) == -3.140625F);
  int wrong = 0;
  for (std::uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const float midway = (from_fp16(bits) + from_fp16(bits + 1)) / 2;
    wrong += static_cast<int>(to_fp16(from_fp16(bits)) != bits || to_fp16(midway) != bits + bits % 2 ||
                              to_fp16(std::nextafter(midway, 0.F)) != bits ||
                              bf16(float{std::bit_cast<bf16>(bits)}).bits != bits);
  }
  CHECK(wrong == 0);
  CHECK(bf16(1 + 0x1p-8F).bits == 0x3f80);
  CHECK(bf16(1 + 0x3p-8F).bits == 0x3f82);
  CHECK(to_fp16(65520) == 0x7c00);
  CHECK(std::isnan(from_fp16(to_fp16(NAN))));
  CHECK(std::isnan(float{bf16(std::bit_cast<float>(0x7fffffff))}));
}

TEST_CASE("the allocator never overlaps blocks, and a repeated job asks the system for nothing") {
  Allocator pool(4 << 20);
  const auto job = [&] {
    Random random(4);
    std::vector<std::pair<std::byte*, Index>> blocks;
    for (int i = 0; i < 400 || !blocks.empty(); ++i) {
      if (i < 400 && (blocks.empty() || random.chance(0.6))) {
        const Index size = random.integer(1, 200'000);
        std::memset(blocks.emplace_back(pool.allocate(size), size).first, static_cast<int>(size), size);
        continue;
      }
      const auto block = blocks.begin() + random.integer(0, std::ssize(blocks) - 1);
      CHECK(std::count(block->first, block->first + block->second, std::byte(block->second)) == block->second);
      CHECK(reinterpret_cast<std::uintptr_t>(block->first) % 64 == 0);
      pool.release(block->first);
      blocks.erase(block);
      if (i == 200) pool.trim();
    }
  };
  job();
  const Index requests = pool.usage().requests;
  pool.release(pool.allocate(4 << 20));  // Only merged blocks can serve this.
  CHECK(pool.usage().requests == requests);
  CHECK(pool.usage().live == 0);
  pool.trim();
  CHECK(pool.usage().reserved == 0);
}

TEST_CASE("the thread pool runs each task once, nested or from several threads") {
  const Threads threads(4);
  std::vector<std::atomic<int>> runs(64);
  const auto job = [&] {
    for (int i = 0; i < 200; ++i)
      parallel_for(8, [&](Index a) { parallel_for(8, [&](Index b) { ++runs[8 * a + b]; }); });
  };
  std::thread other(job);
  job();
  other.join();
  CHECK(std::count(runs.begin(), runs.end(), 400) == 64);
  check_error([] { parallel_for(50, [](Index i) { require(i != 31, "task ", i); }); }, {"task 31"});
  check_error([] { set_threads(0); }, {"threads"});
}

TEST_CASE("one thread means the caller alone") {
  const Threads threads(1);
  std::set<std::thread::id> used;
  parallel_for(100, [&](Index) { used.insert(std::this_thread::get_id()); });
  CHECK(used == std::set{std::this_thread::get_id()});
}

}  // namespace test
