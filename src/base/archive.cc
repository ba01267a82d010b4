#include "base/archive.h"

#include <cstring>

#include "base/error.h"

namespace ferrule {

void Archive::transfer_bytes(void* data, size_t size) {
  if (size == 0) return;
  if (!reading()) {
    written_->fields.append(static_cast<const char*>(data), size);
    return;
  }
  require(size <= record_.fields.size() - next_field_, "a record ends early");
  std::memcpy(data, &record_.fields[next_field_], size);
  next_field_ += size;
}

size_t Archive::transfer_count(size_t count) {
  auto stored = static_cast<uint32_t>(count);
  transfer(stored);
  require(!reading() || stored <= record_.fields.size() - next_field_, "a record ends early");
  return stored;
}

void Archive::transfer(bool& value) {
  uint8_t stored = value ? 1 : 0;
  transfer(stored);
  if (reading()) value = stored != 0;
}

void Archive::transfer(std::string& text) {
  text.resize(transfer_count(text.size()));
  transfer_bytes(text.data(), text.size());
}

void Archive::transfer(Blob& blob) {
  bool present = blob.size > 0;
  transfer(present);
  if (!present) return;
  if (!reading()) return written_->arrays.push_back(blob);
  require(next_array_ < record_.arrays.size(), "a record lacks an array");
  blob = record_.arrays[next_array_++];
}

}  // namespace ferrule
