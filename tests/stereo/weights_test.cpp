#include "fixtures.hpp"

namespace test {
namespace {

std::string with_header(const std::string& header, const std::string& data) {
  std::string bytes;
  const Index length = std::ssize(header);
  io::append_bytes(bytes, &length, 1);
  return bytes + header + data;
}

}  // namespace

TEST_CASE("safetensors of every float type are read, aligned or not") {
  const auto archive = io::decode_safetensors(with_header(
      R"({"n":{"dtype":"U8","shape":[],"data_offsets":[0,1]},"h":{"dtype":"F16","shape":[1],"data_offsets":[1,3]},)"
      R"("b":{"dtype":"BF16","shape":[],"data_offsets":[3,5]},"f":{"dtype":"F32","shape":[1,1],"data_offsets":[5,9]},)"
      R"("e":{"dtype":"F32","shape":[0,2],"data_offsets":[9,9]},"__metadata__":{"k":"v"}})",
      std::string("\7\0\x3c\0\x40\0\0\x40\x40", 9)));
  CHECK(archive.tensors.size() == 4);
  CHECK(archive.tensors.at("h").item() == 1);
  CHECK(archive.tensors.at("b").item() == 2);
  CHECK(archive.tensors.at("f").item() == 3);
  CHECK(archive.metadata.at("k") == "v");
}

TEST_CASE("safetensors round-trip to the precision of their storage") {
  const io::Archive<float> archive{{{"x", transpose(Random(1).normal<Floats>({3, 5}))}}, {}};
  const auto loss_in = [&](io::Storage storage) {
    return difference(io::decode_safetensors(io::encode_safetensors(archive, storage)).tensors.at("x"),
                      archive.tensors.at("x"));
  };
  CHECK(loss_in(io::Storage::fp64) == 0);
  CHECK(loss_in(io::Storage::fp32) == 0);
  CHECK(loss_in(io::Storage::fp16) < 0x1p-11);
  CHECK(loss_in(io::Storage::bf16) < 0x1p-8);
  check_error(
      [] {
        io::encode_safetensors<float>({{{"big", Floats::full({}, 1e5)}}, {}}, io::Storage::fp16);
      },
      {"big", "fp16"});
}

TEST_CASE("broken safetensors are refused with the cause") {
  const auto refused = [](const std::string& header, std::size_t bytes, const std::string& cause) {
    check_error([&] { io::decode_safetensors(with_header(header, std::string(bytes, 0))); }, {cause});
  };
  const std::string a = R"("a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]})";
  refused("{" + a + "}", 3, "truncated");
  refused("{" + a + "}", 5, "stray");
  refused("{" + a + "," + a + "}", 4, "twice");
  refused("{" + a + R"(,"b":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})", 4, "overlap");
  refused(R"({"a":{"dtype":"F32","shape":[2],"data_offsets":[0,4]}})", 4, "does not fit");
  refused(R"({"a":{"dtype":"F32","shape":[4611686018427387905],"data_offsets":[0,4]}})", 4, "does not fit");
  refused(R"({"a":{"dtype":"C64","shape":[1],"data_offsets":[0,8]}})", 8, "C64");
  refused(R"({"a":1})", 0, "damaged");
  refused(R"({"a":)" + std::string(100'000, '['), 0, "nested");
  refused("PK", 0, "not a safetensors");
}

TEST_CASE("a network comes back from its file with its configuration") {
  const Folder folder;
  stereo::save_network(folder / "small", stereo::Network(agdnet::small));
  CHECK(stereo::load_network(folder / "small").config == agdnet::small);
  stereo::Network network = tiny_network();
  network.config.volume = Matching::correlation;
  network.config.align_corners = true;
  stereo::save_network(folder / "w", network);
  const stereo::Network loaded = stereo::load_network(folder / "w");
  CHECK(loaded.config == network.config);
  CHECK(all_values(loaded) == all_values(network));
  CHECK(io::read_safetensors(folder / "w").tensors.at("dres2.conv5.0.weight").shape() == Shape{24, 12, 3, 3, 3});
}

TEST_CASE("without metadata, the tensors' names tell the variant") {
  const nn::SkipInitialization skip;
  for (const agdnet::Config& config : {agdnet::Config{}, agdnet::Config{false, false, Matching::correlation, false}}) {
    auto archive = stereo::to_archive(stereo::Network(config));
    archive.metadata = {{"format", "pt"}};
    CHECK(stereo::from_archive(archive).config == config);
  }
}

TEST_CASE("weights that do not fit are refused by name") {
  const auto refused = [](const std::function<void(io::Archive<float>&)>& spoil,
                          const std::vector<std::string>& parts) {
    auto archive = stereo::to_archive(tiny_network());
    spoil(archive);
    check_error([&] { stereo::from_archive(archive); }, parts);
  };
  refused([](auto& a) { a.tensors.erase("dres0.0.1.bias"); }, {"dres0.0.1.bias", "missing"});
  refused([](auto& a) { a.tensors["dres0.0.1.bias"] = Floats::ones({7}); }, {"dres0.0.1.bias", "[7]", "[6]"});
  refused([](auto& a) { a.tensors["dres0.0.1.bias"] = Floats::full({6}, NAN); }, {"dres0.0.1.bias", "NaN"});
  refused([](auto& a) { a.tensors["surplus"] = Floats::ones({1}); }, {"surplus"});
  refused([](auto& a) { a.tensors.clear(); }, {"no AGDNet"});
  refused([](auto& a) { a.metadata["format_version"] = "2"; }, {"version"});
  refused([](auto& a) { a.metadata["config"] = "{}"; }, {"configuration"});
  refused([](auto& a) { a.metadata["config"] = R"({"volume":"distance","novel":1})"; }, {"novel", "unknown"});
  refused([](auto& a) { a.metadata = stereo::describe({.hourglasses = 1'000'000}); }, {"larger model"});
}

}  // namespace test
