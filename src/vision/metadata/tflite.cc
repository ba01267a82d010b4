#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "formats/tflite/flatbuffer.h"
#include "vision/labels.h"
#include "vision/metadata/attachments.h"
#include "vision/metadata/embedded_recipe.h"

namespace ferrule {
namespace {

using tflite::FlatBuffer;
using tflite::Table;

// Fields of the model's schema, and then of the metadata's. A union has its kind, then its value.
enum ModelField : uint8_t { kBuffers = 4, kMetadata = 6 };
enum EntryField : uint8_t { kEntryName, kEntryBuffer };
enum MetadataField : uint8_t { kSubgraphs = 3 };
enum SubgraphField : uint8_t { kInputs = 2, kOutputs };
enum TensorField : uint8_t { kContent = 3, kProcessUnits, kFiles = 6 };
enum UnionField : uint8_t { kKind, kValue };
enum NormalizationField : uint8_t { kMean, kDeviation };
enum FileField : uint8_t { kFileName, kFileType = 2 };

enum ContentKind : uint8_t { kFeatures = 1, kImage, kBoxes };
enum ProcessKind : uint8_t { kNormalization = 1 };
enum FileType : uint8_t { kAxisLabels = 2, kValueLabels };

std::span<const std::byte> find_metadata(FlatBuffer& file) {
  const Table model = Table::root(file);
  for (const Table& entry : model.tables(kMetadata)) {
    if (entry.string(kEntryName) != "TFLITE_METADATA") continue;
    const std::vector<Table> buffers = model.tables(kBuffers);
    const auto index = entry.scalar<uint32_t>(kEntryBuffer);
    require(index < buffers.size(), "there is no buffer {}", index);
    return buffers[index].bytes(0);
  }
  return {};
}

uint8_t content_of(const Table& tensor) { return tensor.table(kContent).byte(kKind); }

std::array<double, 3> per_channel(const std::vector<float>& values) {
  require((values.size() == 1 || values.size() == 3) &&
              std::ranges::all_of(values, [](float v) { return std::isfinite(v); }),
          "a mean or std is not one or three finite numbers");
  return {values.front(), values[values.size() / 2], values.back()};
}

std::optional<PixelNormalization> normalization_of(const Table& input) {
  for (const Table& unit : input.tables(kProcessUnits)) {
    if (unit.byte(kKind) != kNormalization) continue;
    const Table options = unit.table(kValue);
    const PixelNormalization result{1, per_channel(options.list<float>(kMean)),
                                    per_channel(options.list<float>(kDeviation))};
    require(std::ranges::min(result.deviation) > 0, "a std is not positive");
    return result;
  }
  return std::nullopt;
}

/// Quantizers copy the float model's metadata, whether or not it still holds.
bool can_hold(const Element& input, const PixelNormalization& normalization) {
  if (!input.quantized_byte()) return true;
  constexpr double kSlack = 32;
  const auto level = [&](int pixel) {
    return normalization(pixel, 0) / input.quant.scale() + input.quant.zero_point() +
           (input.dtype == DType::kI8 ? 128 : 0);
  };
  return level(0) > -kSlack && level(255) < 255 + kSlack;
}

/// From the first label file, which is in the default language.
Labels labels_of(const Model& model, std::span<const Table> outputs) {
  for (const Table& output : outputs) {
    for (const Table& file : output.tables(kFiles)) {
      if (file.byte(kFileType) != kAxisLabels && file.byte(kFileType) != kValueLabels) continue;
      const std::string name = file.string(kFileName);
      // Tools that rewrite a model keep its metadata, and drop what was appended to it.
      const std::optional<std::string> text = Attachments(model.file()).read(name);
      return text ? with_context(name, [&] { return parse_labels(*text); }) : Labels();
    }
  }
  return {};
}

std::optional<HeadKind> head_of(std::span<const Table> outputs, bool labelled) {
  if (outputs.size() == 4 && std::ranges::count(outputs, kBoxes, content_of) == 1) {
    return HeadKind::kSsd;
  }
  if (outputs.size() != 1 || !labelled) return std::nullopt;
  return content_of(outputs[0]) == kImage ? HeadKind::kSegment : HeadKind::kClassify;
}

}  // namespace

std::optional<EmbeddedRecipe> tflite_recipe(const Model& model) {
  FlatBuffer file(model.file().bytes());
  const std::span<const std::byte> stored = find_metadata(file);
  if (stored.empty()) return std::nullopt;
  const std::vector<std::byte> aligned(stored.begin(), stored.end());
  FlatBuffer metadata(aligned);
  const std::vector<Table> subgraphs = Table::root(metadata).tables(kSubgraphs);
  if (subgraphs.empty() || model.inputs().size() != 1) return std::nullopt;
  const std::vector<Table> inputs = subgraphs[0].tables(kInputs);
  if (inputs.size() != 1 || content_of(inputs[0]) != kImage) return std::nullopt;

  const std::vector<Table> outputs = subgraphs[0].tables(kOutputs);
  const Labels labels = labels_of(model, outputs);
  const std::optional<HeadKind> head = head_of(outputs, !labels.empty());
  if (!head) return std::nullopt;
  std::optional<PixelNormalization> normalization = normalization_of(inputs[0]);
  if (normalization && !can_hold(model.inputs()[0].element, *normalization)) normalization.reset();
  // The schema has no word on resizing, and the libraries that read it stretch.
  return EmbeddedRecipe{
      "TFLite",
      {.head = *head, .fit = ImageFit::kStretch, .normalization = normalization, .labels = labels}};
}

}  // namespace ferrule
