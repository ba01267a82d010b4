#include "plugins/tflite/writer.h"

#include <array>
#include <unordered_map>

#include "base/error.h"
#include "formats/tflite/model.h"
#include "plugins/tflite/builtin_data.h"

// The numbers here are those of fields in TFLite's schema, version 3.

namespace ferrule::delegate {
namespace {

/// The runtime numbers types from 1, and has float16 where the schema has float64.
int32_t stored_type(int32_t type) {
  if (type == host::kFloat16) return static_cast<int32_t>(tflite::StoredType::kFloat16);
  return type <= host::kFloat32 || type > host::kFloat16 ? type - 1 : type;
}

std::string_view or_empty(const char* text) { return text != nullptr ? text : ""; }

class ModelWriter {
 public:
  explicit ModelWriter(const host::Context& context) : context_(context) {}

  std::shared_ptr<const Model> run(std::span<const Operator> operators, std::span<const int> inputs,
                                   std::span<const int> outputs) && {
    constexpr int32_t kSchemaVersion = 3;
    const Offset input_list = tensor_list(inputs);
    const Offset output_list = tensor_list(outputs);
    std::vector<Offset> nodes;
    for (const Operator& op : operators) nodes.push_back(write_operator(op));
    const std::array graph{out_.table(
        {{0, out_.list(tensors_)}, {1, input_list}, {2, output_list}, {3, out_.list(nodes)}})};
    const std::vector buffers(1 + constants_.size(), out_.table({}));
    const Offset root = out_.table({{0, kSchemaVersion},
                                    {1, out_.list(codes_)},
                                    {2, out_.list(graph)},
                                    {4, out_.list(buffers)}});
    return tflite::read_part(Blob::of(out_.finish(root, "TFL3")), constants_);
  }

 private:
  Offset write_operator(const Operator& op) {
    const auto& [node, registration] = op;
    const bool custom = registration->builtin_code == host::kCustomCode;
    codes_.push_back(out_.table({{1, out_.text(custom ? or_empty(registration->custom_name) : "")},
                                 {3, registration->builtin_code}}));
    const OptionsTable options = write_options(out_, name_of(op), registration->version,
                                               custom ? nullptr : node->builtin_data);
    const std::span custom_options(static_cast<const uint8_t*>(node->custom_data),
                                   custom ? node->custom_data_size : 0);
    return out_.table({{0, static_cast<int32_t>(codes_.size() - 1)},
                       {1, tensor_list(host::items(node->inputs))},
                       {2, tensor_list(host::items(node->outputs))},
                       {3, static_cast<int32_t>(options.type)},
                       {4, options.table},
                       {5, out_.list(custom_options)}});
  }

  Offset tensor_list(std::span<const int> hosts) {
    std::vector<int32_t> own;
    for (const int index : hosts) {
      const auto [entry, is_new] = numbers_.try_emplace(index, tensors_.size());
      if (is_new) tensors_.push_back(write_tensor(context_.tensors[index]));
      own.push_back(entry->second);
    }
    return out_.list(own);
  }

  /// Only constants get a shape. The others' would make the cache's key depend on earlier resizes.
  Offset write_tensor(const host::Tensor& tensor) {
    std::vector<Field> fields{{1, stored_type(tensor.type)},
                              {3, out_.text(or_empty(tensor.name))},
                              {4, write_quantization(tensor)}};
    if (tensor.allocation == host::Allocation::kModel) {
      const auto buffer = static_cast<int32_t>(1 + constants_.size());
      constants_[std::to_string(buffer)] = {
          {std::shared_ptr<void>(), static_cast<const std::byte*>(tensor.data)}, tensor.bytes};
      fields.insert(fields.end(), {{0, out_.list(host::items(tensor.dims))}, {2, buffer}});
    }
    if (tensor.sparsity != nullptr) fields.emplace_back(6, write_sparsity(*tensor.sparsity));
    return out_.table(fields);
  }

  Offset write_quantization(const host::Tensor& tensor) {
    const auto& [kind, parameters] = tensor.quantization;
    if (kind == host::QuantizationKind::kNone) return {};
    if (kind != host::QuantizationKind::kAffine) {
      fail(Fault::kUnsupported, "the delegate cannot read quantization in blocks");
    }
    const auto& affine = *static_cast<const host::AffineQuantization*>(parameters);
    const std::span given = host::items(affine.zero_points);
    const bool all_zero = std::ranges::count(given, 0) == std::ssize(given);
    const std::vector<int64_t> zero_points(given.begin(), all_zero ? given.begin() : given.end());
    return out_.table({{2, out_.list(host::items(affine.scales))},
                       {3, out_.list(zero_points)},
                       {6, affine.axis}});
  }

  Offset write_sparsity(const host::Sparsity& sparsity) {
    constexpr int32_t kInt32Vector = 1;
    const auto vector = [&](const host::IntArray* array) {
      return out_.table({{0, out_.list(host::items(array))}});
    };
    std::vector<Offset> levels;
    for (const host::SparseLevel& level : std::span(sparsity.levels, sparsity.level_count)) {
      levels.push_back(out_.table({{0, level.compressed},
                                   {1, level.extent},
                                   {2, kInt32Vector},
                                   {3, vector(level.segments)},
                                   {4, kInt32Vector},
                                   {5, vector(level.indices)}}));
    }
    return out_.table({{0, out_.list(host::items(sparsity.order))},
                       {1, out_.list(host::items(sparsity.blocked))},
                       {2, out_.list(levels)}});
  }

  const host::Context& context_;
  TableWriter out_;
  std::vector<Offset> codes_;
  std::vector<Offset> tensors_;
  /// By the host's indices.
  std::unordered_map<int, int32_t> numbers_{{tflite::kOmitted, tflite::kOmitted}};
  ExternalData constants_;
};

}  // namespace

std::string name_of(const Operator& op) {
  std::string name = tflite::builtin_name(op.registration->builtin_code);
  if (op.registration->builtin_code != host::kCustomCode) return name;
  return fmt::format("{}:{}", name, or_empty(op.registration->custom_name));
}

std::shared_ptr<const Model> model_of(const host::Context& context,
                                      std::span<const Operator> operators,
                                      std::span<const int> inputs, std::span<const int> outputs) {
  return ModelWriter(context).run(operators, inputs, outputs);
}

}  // namespace ferrule::delegate
