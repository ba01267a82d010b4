#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.h"
#include "formats/tflite/flatbuffer.h"
#include "formats/tflite/options.h"
#include "formats/tflite/schema.h"

// The numbers here are those of fields in TFLite's schema, version 3.

namespace ferrule::tflite {
namespace {

template <class T>
const T& entry(const std::vector<T>& list, int64_t index, std::string_view what) {
  require(index >= 0 && index < std::ssize(list), "it refers to {} {}, but has {}", what, index,
          list.size());
  return list[index];
}

std::string parse_operator_code(const Table& table) {
  constexpr size_t kMaxName = 256;  // Every operator holds a copy.
  // Codes outgrew their first field, and writers fill in either or both.
  const std::string name = builtin_name(std::max<int32_t>(table.byte(0), table.integer(3)));
  return name == "CUSTOM" ? "CUSTOM:" + table.string(1).substr(0, kMaxName) : name;
}

Bytes parse_buffer(const FlatBuffer& file, const Table& table) {
  // Large models keep their data after the FlatBuffer. An offset of 1 is a placeholder.
  const auto offset = table.scalar<int64_t>(1);
  return offset > 1 ? file.view(offset, table.scalar<int64_t>(2)) : table.bytes(0);
}

/// Members of the union QuantizationDetails.
constexpr uint8_t kNoDetails = 0;
constexpr uint8_t kBlockwise = 2;

Bytes data_of(const Table& tensor, const std::vector<Bytes>& buffers) {
  const auto buffer = tensor.scalar<uint32_t>(2);
  return buffer == 0 ? Bytes{} : entry(buffers, buffer, "buffer");
}

/// The union SparseIndexVector at `field`.
Shape parse_indices(const Table& level, int field) {
  const Table values = level.table(field + 1);
  switch (level.byte(field)) {
    case 1: return values.list<int32_t, int64_t>(0);
    case 2: return values.list<uint16_t, int64_t>(0);
    case 3: return values.list<uint8_t, int64_t>(0);
    default: return {};
  }
}

Sparsity parse_sparsity(const Table& table) {
  Sparsity sparsity{table.list<int32_t, int64_t>(0), table.list<int32_t, int64_t>(1)};
  for (const Table& level : table.tables(2)) {
    sparsity.levels.push_back(
        {level.flag(0), level.integer(1), parse_indices(level, 2), parse_indices(level, 4)});
  }
  return sparsity;
}

Blocks parse_blocks(const Table& table, const std::vector<Table>& tensors,
                    const std::vector<Bytes>& buffers) {
  const auto numbers = [&](int field) -> Blocks::Numbers {
    const Table& tensor = entry(tensors, table.integer(field), "tensor");
    return {StoredType{tensor.byte(1)}, data_of(tensor, buffers)};
  };
  Blocks blocks{table.list<int32_t, int64_t>(3), numbers(0)};
  if (blocks.shape.empty()) blocks.shape = {table.integer(2)};
  if (table.integer(1) != kOmitted) blocks.zero_points = numbers(1);
  return blocks;
}

TensorInfo parse_tensor(const Table& table, const std::vector<Table>& tensors,
                        const std::vector<Bytes>& buffers) {
  const Table quantization = table.table(4);
  const uint8_t details = quantization.byte(4);
  TensorInfo tensor{.name = table.string(3),
                    .type = StoredType{table.byte(1)},
                    .shape = table.list<int32_t, int64_t>(0),
                    .signature = table.list<int32_t, int64_t>(7),
                    .scales = quantization.list<float>(2),
                    .zero_points = quantization.list<int64_t>(3),
                    .quantized_axis = quantization.integer(6),
                    .custom_quantization = details != kNoDetails && details != kBlockwise,
                    .variable = table.flag(5),
                    .data = data_of(table, buffers)};
  // One stands for all, and they are the bulk of a per-channel model's description.
  if (tensor.zero_points.size() == tensor.scales.size() && tensor.scales.size() > 1 &&
      std::ranges::count(tensor.zero_points, 0) == std::ssize(tensor.zero_points)) {
    tensor.zero_points = std::vector<int64_t>{0};
  }
  if (details == kBlockwise) tensor.blocks = parse_blocks(quantization.table(5), tensors, buffers);
  if (table.has(6)) tensor.sparsity = parse_sparsity(table.table(6));
  return tensor;
}

OperatorInfo parse_operator(const Table& table, const std::vector<std::string>& codes,
                            const std::vector<TensorInfo>& tensors) {
  OperatorInfo op{.op = entry(codes, table.scalar<uint32_t>(0), "operator code"),
                  .inputs = table.list<int32_t>(1),
                  .outputs = table.list<int32_t>(2),
                  .options = parse_options(table)};
  // An integer LSTM lists four tensors for its gates, and one for its hidden values.
  if (const auto intermediates = table.list<int32_t>(8); intermediates.size() == 5) {
    const std::vector<float>& scales = entry(tensors, intermediates.back(), "tensor").scales;
    if (!scales.empty()) op.options.hidden_scale = scales.front();
  }
  return op;
}

/// The description, and the entries that are short text. The others are FlatBuffers of their own.
std::map<std::string, std::string> parse_metadata(const Table& root,
                                                  const std::vector<Bytes>& buffers) {
  constexpr size_t kMaxText = 4096;
  std::map<std::string, std::string> metadata{{"producer", root.string(3)}};
  for (const Table& table : root.tables(6)) {
    const Bytes bytes = entry(buffers, table.scalar<uint32_t>(1), "buffer");
    if (bytes.size() > kMaxText) continue;
    std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    text = text.substr(0, text.find_last_not_of('\0') + 1);
    if (text.find('\0') == std::string_view::npos) metadata.emplace(table.string(0), text);
  }
  std::erase_if(metadata, [](const auto& item) { return item.second.empty(); });
  return metadata;
}

void check_indices(const SubgraphInfo& model) {
  std::vector<bool> written(model.tensors.size());
  const auto write = [&](int32_t index) {
    const TensorInfo& tensor = entry(model.tensors, index, "tensor");
    require(!written[index], "the tensor '{}' is written twice", tensor.name);
    written[index] = true;
  };
  const auto read = [&](int32_t index) { entry(model.tensors, index, "tensor"); };
  std::ranges::for_each(model.inputs, write);
  std::ranges::for_each(model.outputs, read);
  for (const OperatorInfo& op : model.operators) {
    std::ranges::for_each(op.outputs, write);
    for (const int32_t index : op.inputs) {
      if (index != kOmitted) read(index);
    }
  }
}

void mark_contained(SubgraphInfo& graph) {
  constexpr auto kAware = std::to_array<std::string_view>(
      {"COMPLEX_ABS", "CONCATENATION", "EXPAND_DIMS", "GATHER", "IMAG", "PACK", "REAL", "RESHAPE",
       "RFFT2D", "SHAPE", "SLICE", "SPLIT", "SPLIT_V", "SQUEEZE", "STRIDED_SLICE", "TRANSPOSE",
       "UNPACK"});
  const auto expose = [&](const std::vector<int32_t>& indices) {
    for (const int32_t index : indices) {
      if (index != kOmitted) graph.tensors[index].contained = false;
    }
  };
  for (TensorInfo& tensor : graph.tensors) tensor.contained = tensor.type == StoredType::kComplex64;
  expose(graph.inputs);
  expose(graph.outputs);
  for (const OperatorInfo& op : graph.operators) {
    if (std::ranges::find(kAware, op.op) != kAware.end()) continue;
    expose(op.inputs);
    expose(op.outputs);
  }
}

SubgraphInfo parse_subgraph(const Table& table, const std::vector<std::string>& codes,
                            const std::vector<Bytes>& buffers) {
  SubgraphInfo graph{.inputs = table.list<int32_t>(1), .outputs = table.list<int32_t>(2)};
  const std::vector<Table> tensors = table.tables(0);
  const std::vector<Table> operators = table.tables(3);
  graph.tensors.reserve(tensors.size());
  graph.operators.reserve(operators.size());
  for (const Table& tensor : tensors) {
    graph.tensors.push_back(parse_tensor(tensor, tensors, buffers));
  }
  for (const Table& op : operators) {
    graph.operators.push_back(parse_operator(op, codes, graph.tensors));
  }
  check_indices(graph);
  mark_contained(graph);
  return graph;
}

SignatureInfo parse_signature(const Table& table) {
  const auto names = [&](int field) {
    SignatureInfo::Names result;
    for (const Table& port : table.tables(field)) result.emplace(port.integer(1), port.string(0));
    return result;
  };
  return {table.string(2), table.scalar<uint32_t>(4), names(0), names(1)};
}

}  // namespace

ModelInfo parse(Bytes bytes, const ExternalData& data) {
  return with_context("is a truncated or damaged TFLite model", [&] {
    FlatBuffer file(bytes);
    const Table root = Table::root(file);
    require(root.integer(0) == 3, "its schema version is {}, not 3", root.integer(0));
    std::vector<std::string> codes;
    for (const Table& code : root.tables(1)) codes.push_back(parse_operator_code(code));
    std::vector<Bytes> buffers;
    for (const Table& buffer : root.tables(4)) {
      const auto given = data.find(std::to_string(buffers.size()));
      buffers.push_back(given != data.end() ? given->second.bytes() : parse_buffer(file, buffer));
    }

    ModelInfo model{.metadata = parse_metadata(root, buffers)};
    for (const Table& graph : root.tables(2)) {
      model.subgraphs.push_back(parse_subgraph(graph, codes, buffers));
    }
    entry(model.subgraphs, 0, "subgraph");
    for (const Table& signature : root.tables(7)) {
      model.signatures.push_back(parse_signature(signature));
      entry(model.subgraphs, static_cast<int64_t>(model.signatures.back().subgraph), "subgraph");
    }
    return model;
  });
}

}  // namespace ferrule::tflite
