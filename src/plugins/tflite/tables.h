#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// Writes FlatBuffers by field number, as formats/tflite/flatbuffer.h reads them.

namespace ferrule::delegate {

using Offset = flatbuffers::Offset<void>;

/// Every number takes 32 bits, whose first byte is what a narrower field would hold.
struct Field {
  Field(int field, int32_t value) : number(field), scalar(value) {}
  Field(int field, Offset target) : number(field), offset(target), is_offset(true) {}

  int number;
  int32_t scalar = 0;
  Offset offset;  ///< Null leaves the field out.
  bool is_offset = false;
};

class TableWriter {
 public:
  Offset table(const std::vector<Field>& fields) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const Field& field : fields) {
      const auto slot = flatbuffers::FieldIndexToOffset(field.number);
      if (field.is_offset) {
        builder_.AddOffset(slot, field.offset);
      } else {
        builder_.AddElement(slot, field.scalar);
      }
    }
    return builder_.EndTable(start);
  }

  /// Of numbers, or of tables.
  template <class Range>
  Offset list(const Range& items) {
    return items.empty() ? Offset{} : builder_.CreateVector(items.data(), items.size()).Union();
  }

  Offset text(std::string_view text) {
    return builder_.CreateString(text.data(), text.size()).Union();
  }

  std::string finish(Offset root, const char* identifier) {
    builder_.Finish(root, identifier);
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

 private:
  flatbuffers::FlatBufferBuilder builder_;
};

}  // namespace ferrule::delegate
