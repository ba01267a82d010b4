#include "base/archive.h"

#include <cstring>
#include <utility>

#include "base/error.h"

namespace ferrule {

Record Archive::finish() {
  return {Blob::of(std::move(written_fields_)), std::move(written_arrays_)};
}

void Archive::transfer_bytes(void* data, size_t size) {
  if (size == 0) return;
  if (!reading()) {
    written_fields_.append(static_cast<const char*>(data), size);
    return;
  }
  require(size <= source_->fields.size - next_field_, "a record ends early");
  std::memcpy(data, source_->fields.data.get() + next_field_, size);
  next_field_ += size;
}

size_t Archive::transfer_count(size_t count) {
  auto stored = static_cast<uint32_t>(count);
  transfer(stored);
  require(!reading() || stored <= source_->fields.size - next_field_, "a record ends early");
  return stored;
}

void Archive::transfer(bool& value) {
  uint8_t stored = value ? 1 : 0;
  transfer(stored);
  if (reading()) value = stored != 0;
}

void Archive::transfer(std::string& text) {
  const size_t size = transfer_count(text.size());
  if (reading()) text.resize(size);
  transfer_bytes(text.data(), size);
}

void Archive::transfer(Blob& blob) {
  bool present = blob.size > 0;
  transfer(present);
  if (!present) return;
  if (!reading()) return written_arrays_.push_back(blob);
  require(next_array_ < source_->arrays.size(), "a record lacks an array");
  blob = source_->arrays[next_array_++];
}

}  // namespace ferrule
