#pragma once

// The weights in a file that `torch.save` wrote, in its zip or its legacy form. This header needs libzip.

#include <functional>
#include <map>
#include <string>

#include "agd/io/pickle.hpp"
#include "agd/io/safetensors.hpp"
#include "agd/io/zip.hpp"

namespace agd::io {
namespace pytorch {

using Value = Pickle::Value;

/// A persistent id is ("storage", type, key, device, count).
struct StorageName {
  std::string dtype;  ///< As safetensors calls it.
  std::string_view key;

  StorageName(const Pickle& pickle, const Value& persistent) {
    static const std::map<std::string_view, std::string> dtypes{
        {"DoubleStorage", "F64"}, {"FloatStorage", "F32"}, {"HalfStorage", "F16"},  {"BFloat16Storage", "BF16"},
        {"LongStorage", "I64"},   {"IntStorage", "I32"},   {"ShortStorage", "I16"}, {"CharStorage", "I8"},
        {"ByteStorage", "U8"},    {"BoolStorage", "BOOL"}};
    const Value& id = pickle[persistent.arguments];
    const std::string_view type = pickle.item(id, 1, Value::global).chars;
    require(dtypes.contains(type), "the element type ", type.substr(0, 40), " is not supported");
    require(id.items.size() < 6 || pickle[id.items[5]].kind == Value::other,
            "it has views of storages, which PyTorch gave up in 0.4; save it again");
    dtype = dtypes.at(type);
    key = pickle.item(id, 2, Value::text).chars;
  }
};

/// A whole storage, from its bytes.
template <class T>
Tensor<T> read_storage(std::string_view bytes, const std::string& dtype) {
  using namespace safetensors;
  const Shape shape{std::ssize(bytes) / element_bytes(dtype)};
  const auto kind = std::ranges::find(storage_names, dtype) - storage_names.begin();
  if (kind < std::ssize(storage_names)) return read_tensor<T>(bytes.data(), static_cast<Storage>(kind), shape);
  auto values = Tensor<T>::empty(shape);
  if (dtype == "I64") read_elements<std::int64_t>(bytes.data(), values, std::identity{});
  if (dtype == "I32") read_elements<std::int32_t>(bytes.data(), values, std::identity{});
  if (dtype == "I16") read_elements<std::int16_t>(bytes.data(), values, std::identity{});
  if (dtype == "I8") read_elements<std::int8_t>(bytes.data(), values, std::identity{});
  if (dtype == "U8" || dtype == "BOOL") read_elements<std::uint8_t>(bytes.data(), values, std::identity{});
  return values;
}

/// The arguments (storage, offset, size, stride, …) if the value is a tensor or a parameter, and else null.
inline const Value* tensor_arguments(const Pickle& pickle, const Value& value) {
  const auto calls = [&](const Value& v, std::string_view name) {
    return v.kind == Value::call && pickle[v.callee].chars.starts_with(name);
  };
  const Value& inner =
      calls(value, "_rebuild_parameter") ? pickle.item(pickle[value.arguments], 0, Value::call) : value;
  return calls(inner, "_rebuild_tensor") ? &pickle[inner.arguments] : nullptr;
}

using Entries = std::map<std::string_view, const Value*>;

/// Those entries of a dictionary, plain or ordered, whose keys are text.
inline Entries entries_of(const Pickle& pickle, const Value& value) {
  Entries entries;
  const auto add = [&](const std::vector<Pickle::Id>& items) {
    for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
      if (pickle[items[i]].kind == Value::text) entries[pickle[items[i]].chars] = &pickle[items[i + 1]];
    }
  };
  if (value.kind == Value::dictionary || value.kind == Value::call) add(value.items);
  if (value.kind == Value::call && pickle[value.callee].chars == "OrderedDict" &&
      !pickle[value.arguments].items.empty()) {
    for (const Pickle::Id pair : pickle[pickle[value.arguments].items[0]].items) {  // As Python 2 wrote it.
      if (pickle[pair].items.size() == 2) add(pickle[pair].items);
    }
  }
  return entries;
}

/// The model's tensors: the file's only one, those under a usual name, or else those at the top.
inline Entries find_weights(const Pickle& pickle) {
  if (tensor_arguments(pickle, pickle.root()) != nullptr) return {{"tensor", &pickle.root()}};
  Entries entries = entries_of(pickle, pickle.root());
  for (const char* name : {"state_dict", "model", "model_state_dict"}) {
    if (!entries.contains(name) || tensor_arguments(pickle, *entries[name]) != nullptr) continue;
    if (Entries inner = entries_of(pickle, *entries[name]); !inner.empty()) entries = std::move(inner);
  }
  std::erase_if(entries, [&](const auto& entry) {
    return entry.first.ends_with("num_batches_tracked") || tensor_arguments(pickle, *entry.second) == nullptr;
  });
  require(!entries.empty(),
          "it has no tensors at the top, nor under 'model' or 'state_dict'; save the model's state_dict()");
  return entries;
}

/// A tensor's view of its storage, checked to lie inside that.
template <class T>
Tensor<T> view_of(const Tensor<T>& storage, const Pickle& pickle, const Value& arguments) {
  const Value &sizes = pickle.item(arguments, 2, Value::sequence),
              &strides = pickle.item(arguments, 3, Value::sequence);
  View<T> view{storage.data(), {}};
  const Index offset = pickle.item(arguments, 1, Value::integer).number;
  auto last = static_cast<double>(offset);
  for (std::size_t axis = 0; axis < sizes.items.size(); ++axis) {
    view.shape.push_back(pickle.item(sizes, axis, Value::integer).number);
    view.strides.push_back(pickle.item(strides, axis, Value::integer).number);
    last += view.strides[-1] < 0 ? INFINITY
                                 : (static_cast<double>(view.shape[-1]) - 1) * static_cast<double>(view.strides[-1]);
    if (view.shape[-1] == 1) view.strides[-1] = 0;
  }
  if (view.shape.count() == 0) return Tensor<T>::empty(view.shape);
  require(offset >= 0 && last < static_cast<double>(storage.count()), "a tensor reaches beyond its storage");
  view.data += offset;
  return storage.viewed(view);
}

/// `bytes_of(key)` gives a storage. Tensors that share or repeat elements may hold at most `most_elements` in all.
template <class T>
Archive<T> read_weights(const Pickle& pickle, const std::function<std::string(std::string_view)>& bytes_of,
                        Index most_elements) {
  const Entries entries = find_weights(pickle);
  const bool wrapped =
      std::ranges::all_of(entries, [](const auto& entry) { return entry.first.starts_with("module."); });
  std::map<std::string_view, Tensor<T>> storages;
  Archive<T> archive;
  const auto spend = [&](Index elements) {
    require(elements <= most_elements, "its tensors are far larger than the file");
    most_elements -= elements;
  };
  for (const auto& [name, value] : entries) {
    const Value& arguments = *tensor_arguments(pickle, *value);
    const StorageName stored(pickle, pickle.item(arguments, 0, Value::persistent));
    Tensor<T>& storage = storages[stored.key];
    if (!storage.defined()) spend((storage = read_storage<T>(bytes_of(stored.key), stored.dtype)).count());
    const Tensor<T> tensor = view_of(storage, pickle, arguments);
    spend(tensor.count());
    archive.tensors[std::string(name.substr(wrapped ? 7 : 0))] = tensor.view().is_dense() ? tensor : tensor.clone();
  }
  return archive;
}

inline Index element_limit(std::string_view file) { return 8 * std::ssize(file) + 1'000'000; }

template <class T>
Archive<T> decode_zipped(std::string_view bytes) {
  const ZipReader zip(bytes);
  const std::string first = zip.first_name(), folder = first.substr(0, first.find('/') + 1);
  require(!zip.has(folder + "constants.pkl"), "it is TorchScript; save the model's state_dict()");
  require(!zip.has(folder + "byteorder") || zip.read(folder + "byteorder") == "little", "it is big-endian");
  const std::string pickled = zip.read(folder + "data.pkl");
  ByteReader in{pickled};
  return read_weights<T>(
      Pickle(in), [&](std::string_view key) { return zip.read(join(folder, "data/", key)); }, element_limit(bytes));
}

/// Five pickles: a magic number, a version, the system, the object and its storages' keys. Then come the storages.
template <class T>
Archive<T> decode_legacy(std::string_view bytes) {
  ByteReader in{bytes};
  for (int i = 0; i < 3; ++i) const Pickle skipped(in);
  const Pickle pickle(in), keys(in);
  std::map<std::string_view, Index> element_sizes;
  for (const Value& value : pickle.values()) {
    if (value.kind != Value::persistent || pickle.item(pickle[value.arguments], 0, Value::text).chars != "storage")
      continue;
    const StorageName stored(pickle, value);
    element_sizes[stored.key] = safetensors::element_bytes(stored.dtype);
  }
  std::map<std::string_view, std::string_view> storages;
  for (std::size_t i = 0; i < keys.root().items.size(); ++i) {
    const std::string_view key = keys.item(keys.root(), i, Value::text).chars;
    storages[key] = in.take(std::min<std::uint64_t>(in.number<std::uint64_t>(), bytes.size()) * element_sizes[key]);
  }
  return read_weights<T>(
      pickle, [&](std::string_view key) { return std::string(storages[key]); }, element_limit(bytes));
}

}  // namespace pytorch

/// A safetensors file or one of PyTorch's, told apart by their content.
template <class T = float>
Archive<T> decode_weights(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 32);
  const bool legacy = start.find("\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") != start.npos ||
                      start.starts_with("L119547037146038801333356");
  if (legacy) return pytorch::decode_legacy<T>(bytes);
  if (start.starts_with("PK\3\4")) return pytorch::decode_zipped<T>(bytes);
  require(bytes.size() > 8 && bytes[8] == '{', "it is not a safetensors file, nor one that PyTorch 0.2 or later saved");
  return decode_safetensors<T>(bytes);
}

}  // namespace agd::io
