#pragma once

// The safetensors format: an 8-byte length, a JSON header, and then the data of all tensors without gaps.

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "agd/core/float_bits.hpp"
#include "agd/core/tensor.hpp"
#include "agd/io/file.hpp"

namespace agd::io {

/// How floating-point numbers are stored in a file.
enum class Storage { fp64, fp32, fp16, bf16 };

inline Storage storage_named(std::string_view name) {
  constexpr std::array names{"fp64", "fp32", "fp16", "bf16"};
  const auto found = std::ranges::find(names, name);
  require(found != names.end(), "there is no type called ", name);
  return static_cast<Storage>(found - names.begin());
}

using Metadata = std::map<std::string, std::string>;

/// What a safetensors file holds. Tensors are converted to T; those of integers and booleans are passed over.
template <class T = float>
struct Archive {
  std::map<std::string, Tensor<T>> tensors;
  Metadata metadata;
};

namespace safetensors {

constexpr std::uint64_t max_header_bytes = 100'000'000;
constexpr std::array<std::string_view, 4> storage_names{"F64", "F32", "F16", "BF16"};

inline Index element_bytes(const std::string& dtype) {
  static const std::map<std::string, Index> sizes{{"F64", 8}, {"F32", 4}, {"F16", 2}, {"BF16", 2}, {"I64", 8},
                                                  {"U64", 8}, {"I32", 4}, {"U32", 4}, {"I16", 2},  {"U16", 2},
                                                  {"I8", 1},  {"U8", 1},  {"BOOL", 1}};
  require(sizes.contains(dtype), "the element type ", nlohmann::json(dtype), " is not supported");
  return sizes.at(dtype);
}

template <class Stored, class T, class Convert>
void read_elements(const char* from, const Tensor<T>& to, Convert convert) {
  for (Index i = 0, count = to.count(); i < count; ++i) {
    Stored value;
    std::memcpy(&value, from + i * sizeof value, sizeof value);  // The data need not be aligned.
    to.data()[i] = static_cast<T>(convert(value));
  }
}

template <class T>
Tensor<T> read_tensor(const char* data, Storage storage, const Shape& shape) {
  auto tensor = Tensor<T>::empty(shape);
  if (storage == Storage::fp64) read_elements<double>(data, tensor, std::identity{});
  if (storage == Storage::fp32) read_elements<float>(data, tensor, std::identity{});
  if (storage == Storage::fp16) read_elements<std::uint16_t>(data, tensor, [](auto bits) { return from_fp16(bits); });
  if (storage == Storage::bf16) read_elements<bf16>(data, tensor, std::identity{});
  return tensor;
}

template <class T>
void append_tensor(std::string& data, const std::string& name, const Tensor<T>& tensor, Storage storage) {
  if (storage == Storage::fp64) return append_bytes(data, tensor.template clone<double>().data(), tensor.count());
  if (storage == Storage::fp32) return append_bytes(data, tensor.template clone<float>().data(), tensor.count());
  if (storage == Storage::bf16) return append_bytes(data, tensor.template clone<bf16>().data(), tensor.count());
  for (const T value : tensor.to_vector()) {
    const std::uint16_t bits = to_fp16(static_cast<float>(value));
    require(is_finite(from_fp16(bits)) || !is_finite(value), "the tensor ", name, " holds ", value,
            ", which is too large for fp16; store it as bf16 or fp32");
    append_bytes(data, &bits, 1);
  }
}

/// The header, or JSON in its metadata.
inline nlohmann::json parse_json(std::string_view text) {
  std::set<std::string> names;
  return nlohmann::json::parse(text, [&](int depth, nlohmann::json::parse_event_t event, const nlohmann::json& value) {
    require(depth <= 8, "the header is nested too deeply");
    const bool is_name = depth == 1 && event == nlohmann::json::parse_event_t::key;
    require(!is_name || names.insert(value.get<std::string>()).second, "the name ", value, " appears twice");
    return true;
  });
}

struct Entry {
  std::string name, dtype;
  Shape shape;
  Index begin, end;
};

/// The header's tensors, checked to cover the `size` bytes of data exactly.
inline std::vector<Entry> list_entries(const nlohmann::json& header, Index size) {
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.items()) {
    if (name == "__metadata__") continue;
    Entry entry{name, fields.at("dtype"), {}, fields.at("data_offsets").at(0), fields.at("data_offsets").at(1)};
    for (const Index extent : fields.at("shape").get<std::vector<Index>>()) entry.shape.push_back(extent);
    require(entry.end <= size, "the file is truncated");
    require(0 <= entry.begin && entry.begin <= entry.end && entry.shape.count() <= size &&
                entry.shape.count() * element_bytes(entry.dtype) == entry.end - entry.begin,
            "the data of the tensor ", nlohmann::json(name), " does not fit its shape ", entry.shape);
    entries.push_back(entry);
  }
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return std::pair(a.begin, a.end) < std::pair(b.begin, b.end); });
  Index covered = 0;
  for (const Entry& entry : entries)
    require(entry.begin == std::exchange(covered, entry.end), "tensors overlap or leave gaps");
  require(covered == size, "there are stray bytes after the last tensor");
  return entries;
}

template <class T>
Archive<T> read_archive(const nlohmann::json& header, std::string_view data) {
  Archive<T> archive;
  if (header.contains("__metadata__") && !header["__metadata__"].is_null())
    header["__metadata__"].get_to(archive.metadata);
  for (const Entry& entry : list_entries(header, std::ssize(data))) {
    const auto kind = std::find(storage_names.begin(), storage_names.end(), entry.dtype) - storage_names.begin();
    if (kind == std::ssize(storage_names)) continue;
    archive.tensors[entry.name] = read_tensor<T>(data.data() + entry.begin, static_cast<Storage>(kind), entry.shape);
  }
  return archive;
}

}  // namespace safetensors

template <class T = float>
Archive<T> decode_safetensors(std::string_view bytes) {
  require(bytes.size() > 8 && bytes[8] == '{', "it is not a safetensors file");
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), 8);
  require(length <= safetensors::max_header_bytes, "its header is beyond the limit of 100 MB");
  require(length <= bytes.size() - 8, "the file is truncated");
  try {
    return safetensors::read_archive<T>(safetensors::parse_json(bytes.substr(8, length)), bytes.substr(8 + length));
  } catch (const nlohmann::json::exception& error) {
    fail("its header is damaged: ", error.what());
  }
}

template <class T>
std::string encode_safetensors(const Archive<T>& archive,
                               Storage storage = sizeof(T) == 8 ? Storage::fp64 : Storage::fp32) {
  nlohmann::json header{{"__metadata__", archive.metadata}};
  std::string data;
  for (const auto& [name, tensor] : archive.tensors) {
    const std::size_t begin = data.size();
    safetensors::append_tensor(data, name, tensor, storage);
    header[name] = {{"dtype", safetensors::storage_names[static_cast<int>(storage)]},
                    {"shape", std::vector(tensor.shape().begin(), tensor.shape().end())},
                    {"data_offsets", {begin, data.size()}}};
  }
  std::string text = header.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), bytes;
  const Index length = round_up(std::ssize(text), 8);
  text.resize(length, ' ');
  append_bytes(bytes, &length, 1);
  return bytes + text + data;
}

template <class T = float>
Archive<T> read_safetensors(const Path& path) {
  return decode_file(path, decode_safetensors<T>);
}

}  // namespace agd::io
