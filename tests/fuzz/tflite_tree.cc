#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "base/error.h"
#include "formats/tflite/flatbuffer.h"
#include "formats/tflite/translation.h"
#include "fuzz/tree.h"

namespace ferrule::fuzz {
namespace {

using enum Field::Kind;
using tflite::Table;

constexpr int kMaxFields = 16;

/// What a field holds, if not a scalar: a vector of items of `width`, or tables of `type`.
struct Layout {
  size_t width = 0;
  char type = 0;
  bool repeated = false;
};

/// Model, operator Code, Graph, Buffer, Tensor, Quantization, Operator, Sparsity with its Levels
/// and their Indices, and tables of plain scalars ('-'), or that start with a list or two names.
Layout layout_of(char parent, int number) {
  constexpr Layout kText{1};
  constexpr Layout kWords{4};
  const auto tables = [](char type) { return Layout{0, type, true}; };
  static const std::map<std::pair<char, int>, Layout> kLayouts{
      {{'M', 1}, tables('C')}, {{'M', 2}, tables('G')}, {{'M', 3}, kText},
      {{'M', 4}, tables('B')}, {{'M', 6}, tables('n')}, {{'M', 7}, tables('D')},
      {{'D', 0}, tables('n')}, {{'D', 1}, tables('n')}, {{'D', 2}, kText},
      {{'C', 1}, kText},       {{'B', 0}, kText},       {{'G', 0}, tables('T')},
      {{'G', 1}, kWords},      {{'G', 2}, kWords},      {{'G', 3}, tables('O')},
      {{'T', 0}, kWords},      {{'T', 3}, kText},       {{'T', 4}, {0, 'Q'}},
      {{'T', 6}, {0, 'S'}},    {{'T', 7}, kWords},      {{'Q', 2}, kWords},
      {{'Q', 3}, {8}},         {{'Q', 5}, {0, '-'}},    {{'O', 1}, kWords},
      {{'O', 2}, kWords},      {{'O', 4}, {0, '-'}},    {{'O', 5}, kText},
      {{'O', 8}, kWords},      {{'O', 12}, {0, '-'}},   {{'S', 0}, kWords},
      {{'S', 1}, kWords},      {{'S', 2}, tables('L')}, {{'L', 3}, {0, 'l'}},
      {{'L', 5}, {0, 'l'}},    {{'l', 0}, kWords},      {{'n', 0}, kText},
      {{'h', 0}, kText},       {{'h', 1}, kText}};
  const auto found = kLayouts.find({parent, number});
  return found != kLayouts.end() ? found->second : Layout{};
}

char options_type(uint8_t code) {
  constexpr int kReshape = 17;
  constexpr int kSqueeze = 30;
  constexpr int kVarHandle = 111;
  constexpr int kBucketize = 115;
  if (code == kVarHandle) return 'h';
  return code == kReshape || code == kSqueeze || code == kBucketize ? 'l' : '-';
}

template <class Item>
std::string bytes_of(const Table& table, int number) {
  const std::vector<Item> items = table.list<Item>(number);
  std::string bytes(items.size() * sizeof(Item), '\0');
  std::ranges::copy(std::as_bytes(std::span(items)), reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

Field read(const Table& table, int number, char type) {
  Field message{.number = number, .type = type};
  for (int i = 0; i < kMaxFields; ++i) {
    if (!table.has(i)) continue;
    const Layout layout = layout_of(type, i);
    if (layout.repeated) {
      for (const Table& item : table.tables(i))
        message.fields.push_back(read(item, i, layout.type));
    } else if (layout.type != 0) {
      const bool is_options = type == 'O' && i == 4;
      message.fields.push_back(
          read(table.table(i), i, is_options ? options_type(table.byte(3)) : layout.type));
    } else if (layout.width != 0) {
      const auto items = layout.width == 1   ? bytes_of<uint8_t>
                         : layout.width == 4 ? bytes_of<uint32_t>
                                             : bytes_of<uint64_t>;
      message.fields.push_back({i, kBytes, 0, items(table, i), layout.width});
    } else {
      // A narrower scalar comes with its neighbours, which its reader never sees.
      message.fields.push_back({i, kNumber, table.scalar<uint32_t>(i), {}, 4});
    }
  }
  return message;
}

std::optional<Field> decode_tflite(std::string_view file) {
  try {
    const std::vector<char> aligned(file.begin(), file.end());
    tflite::FlatBuffer buffer(std::as_bytes(std::span(aligned)));
    return read(Table::root(buffer), 0, 'M');
  } catch (const Error&) {
    return {};
  }
}

using Offset = flatbuffers::Offset<void>;

Offset write_vector(flatbuffers::FlatBufferBuilder& builder, const Field& field) {
  const size_t width = std::max<size_t>(field.width, 1);
  const size_t count = field.bytes.size() / width;
  builder.StartVector(count, width);
  builder.PushBytes(reinterpret_cast<const uint8_t*>(field.bytes.data()), count * width);
  return builder.EndVector(count);
}

Offset write(flatbuffers::FlatBufferBuilder& builder, const Field& message) {
  std::map<int, std::vector<Offset>> offsets;
  std::map<int, uint32_t> scalars;
  for (const Field& field : message.fields) {
    if (field.kind == kNumber) {
      scalars[field.number] = static_cast<uint32_t>(field.value);
    } else {
      offsets[field.number].push_back(field.kind == kMessage ? write(builder, field)
                                                             : write_vector(builder, field));
    }
  }
  for (auto& [number, items] : offsets) {
    scalars.erase(number);
    if (layout_of(message.type, number).repeated) items = {builder.CreateVector(items).Union()};
  }
  const auto slot = [](int number) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(number));
  };
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (const auto& [number, value] : scalars) builder.AddElement(slot(number), value);
  for (const auto& [number, items] : offsets) builder.AddOffset(slot(number), items.back());
  return builder.EndTable(start);
}

std::string encode_tflite(const Field& model) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(write(builder, model), "TFL3");
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

/// Calls `change` on each index in the vector at a field of `message`.
template <class Change>
void change_indices(Field& message, int number, Change change) {
  for (Field* list : message.all(number)) {
    for (size_t at = 0; at + 4 <= list->bytes.size(); at += 4) {
      uint32_t index = 0;
      std::memcpy(&index, &list->bytes[at], 4);
      if (index != ~0U) index = change(index);
      std::memcpy(&list->bytes[at], &index, 4);
    }
  }
}

void add_to(Field& message, int number, size_t amount) {
  if (message.all(number).empty()) message.fields.push_back({number, kNumber, 0, {}, 4});
  message.all(number).front()->value += amount;
}

void append_tflite(Field& model, Field next) {
  if (model.all(2).empty() || next.all(2).empty()) return;
  Field& graph = *model.all(2).front();
  Field& more = *next.all(2).front();
  const auto first_index = [](Field& subgraph, int number) {
    std::optional<uint32_t> first;
    change_indices(subgraph, number, [&](uint32_t index) {
      if (!first) first = index;
      return index;
    });
    return first.value_or(0);
  };
  const auto moved = [tensors = static_cast<uint32_t>(graph.all(0).size()),
                      output = first_index(graph, 2), input = first_index(more, 1)](
                         uint32_t index) { return index == input ? output : index + tensors; };
  for (Field* tensor : more.all(0)) {
    if (!tensor->all(2).empty()) add_to(*tensor, 2, model.all(4).size());
  }
  for (Field* op : more.all(3)) {
    add_to(*op, 0, model.all(1).size());
    for (const int list : {1, 2, 8}) change_indices(*op, list, moved);
  }
  change_indices(more, 2, moved);
  for (const Field& field : more.fields) {
    if (field.number != 1) graph.fields.push_back(field);
  }
  for (const Field& field : next.fields) {
    if (field.number == 1 || field.number == 4) model.fields.push_back(field);
  }
}

}  // namespace

const Format& tflite_format() {
  static const Format kFormat = [] {
    Format format{decode_tflite, encode_tflite, append_tflite, {""}};
    for (const auto& [op, mapping] : tflite::mappings()) {
      if (op.starts_with("CUSTOM:")) format.words.push_back(op.substr(op.find(':') + 1));
    }
    return format;
  }();
  return kFormat;
}

}  // namespace ferrule::fuzz
