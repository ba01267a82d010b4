#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A model file as a tree of numbered fields, so that one mutator serves both formats.

namespace ferrule::fuzz {

struct Field {
  enum class Kind : uint8_t { kNumber, kBytes, kMessage };

  int number = 0;
  Kind kind = Kind::kMessage;
  uint64_t value = 0;
  std::string bytes;
  /// Of a number that is not a varint, or of each item in `bytes`; 0 if that is not known.
  size_t width = 0;
  char type = 0;  ///< Of a message: a letter that its format chooses.
  std::vector<Field> fields;

  /// The fields with a number.
  std::vector<Field*> all(int wanted) {
    std::vector<Field*> found;
    for (Field& field : fields) {
      if (field.number == wanted) found.push_back(&field);
    }
    return found;
  }
};

struct Format {
  /// Gives nothing for a damaged file.
  std::optional<Field> (*decode)(std::string_view file);
  std::string (*encode)(const Field& model);
  /// Makes the layers of `next` follow those of `model`, and read its first output.
  void (*append)(Field& model, Field next);
  /// Strings that mean something in the format.
  std::vector<std::string_view> words;
};

const Format& onnx_format();
const Format& tflite_format();

}  // namespace ferrule::fuzz
