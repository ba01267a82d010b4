#include "formats/tflite/flatbuffer.h"

#include "base/error.h"

namespace ferrule::tflite {
namespace {

/// Leaves room for writers that store equal strings and vectors once.
constexpr int64_t kCopiesAllowed = 16;
constexpr int64_t kOffsetSize = sizeof(uint32_t);

}  // namespace

FlatBuffer::FlatBuffer(std::span<const std::byte> bytes)
    : bytes_(bytes), allowance_(kCopiesAllowed * std::ssize(bytes)) {}

std::span<const std::byte> FlatBuffer::view(int64_t start, int64_t size) const {
  require(start >= 0 && size >= 0 && size <= std::ssize(bytes_) - start,
          "it refers to data outside its {} bytes", bytes_.size());
  return bytes_.subspan(start, size);
}

void FlatBuffer::spend(int64_t size) {
  allowance_ -= size;
  require(allowance_ >= 0, "it refers to the same data over and over");
}

std::string Table::string(int field) const {
  const std::span<const std::byte> text = bytes(field);
  file_->spend(std::ssize(text));
  return {reinterpret_cast<const char*>(text.data()), text.size()};
}

std::span<const std::byte> Table::bytes(int field) const {
  const auto [start, count] = items(field);
  return file_->view(start, count);
}

Table Table::table(int field) const {
  const int64_t position = find(field);
  return {*file_, position == kAbsent ? kAbsent : file_->follow(position)};
}

std::vector<Table> Table::tables(int field) const {
  const auto [start, count] = copied_items(field, kOffsetSize);
  std::vector<Table> result;
  result.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    result.push_back({*file_, file_->follow(start + i * kOffsetSize)});
  }
  return result;
}

int64_t Table::find(int field) const {
  if (position_ == kAbsent) return kAbsent;
  // A vtable holds its own size, the table's size, and then each field's offset, in 16 bits each.
  const int64_t vtable = position_ - file_->load<int32_t>(position_);
  const int64_t slot = 2 * (int64_t{field} + 2);
  if (slot >= file_->load<uint16_t>(vtable)) return kAbsent;
  const auto offset = file_->load<uint16_t>(vtable + slot);
  return offset == 0 ? kAbsent : position_ + offset;
}

Table::Items Table::items(int field) const {
  const int64_t position = find(field);
  if (position == kAbsent) return {};
  const int64_t vector = file_->follow(position);
  return {vector + kOffsetSize, file_->load<uint32_t>(vector)};
}

Table::Items Table::copied_items(int field, int64_t item_size) const {
  const Items found = items(field);
  file_->spend(std::ssize(file_->view(found.start, found.count * item_size)));
  return found;
}

}  // namespace ferrule::tflite
