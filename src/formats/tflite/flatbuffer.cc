#include "formats/tflite/flatbuffer.h"

#include <algorithm>
#include <limits>

#include "base/error.h"

namespace ferrule::tflite {
namespace {

/// Leaves room for writers that store equal strings and vectors once.
constexpr int64_t kCopiesAllowed = 16;

flatbuffers::Verifier verifier_of(std::span<const std::byte> bytes) {
  return flatbuffers::Verifier(reinterpret_cast<const uint8_t*>(bytes.data()),
                               std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1),
                               {.max_tables = std::numeric_limits<flatbuffers::uoffset_t>::max()});
}

}  // namespace

FlatBuffer::FlatBuffer(std::span<const std::byte> bytes)
    : bytes_(bytes),
      verifier_(verifier_of(bytes)),
      allowance_(kCopiesAllowed * std::ssize(bytes)) {}

std::span<const std::byte> FlatBuffer::view(int64_t start, int64_t size) const {
  check(start >= 0 && size >= 0 && size <= std::ssize(bytes_) - start);
  return bytes_.subspan(start, size);
}

void FlatBuffer::check(bool verified) const {
  require(verified, "it refers to data that is misaligned or outside its {} bytes", bytes_.size());
}

void FlatBuffer::spend(size_t size) {
  allowance_ -= static_cast<int64_t>(size);
  require(allowance_ >= 0, "it refers to the same data over and over");
}

Table::Table(FlatBuffer& file, const void* offset) : file_(&file) {
  if (offset == nullptr) return;
  file.check(
      file.verifier_.VerifyOffset(static_cast<const std::byte*>(offset) - file.bytes_.data()));
  table_ = flatbuffers::GetRoot<flatbuffers::Table>(offset);
  file.check(table_->VerifyTableStart(file.verifier_) && file.verifier_.EndTable());
}

Table Table::root(FlatBuffer& file) { return {file, file.view(0, 1).data()}; }

std::string Table::string(int field) const {
  const std::span<const std::byte> text = bytes(field);
  file_->spend(text.size());
  return {reinterpret_cast<const char*>(text.data()), text.size()};
}

Table Table::table(int field) const {
  return {*file_, has(field) ? table_->GetAddressOf(slot(field)) : nullptr};
}

std::vector<Table> Table::tables(int field) const {
  const std::span<const std::byte> offsets = items(field, sizeof(flatbuffers::uoffset_t));
  file_->spend(offsets.size());
  std::vector<Table> result;
  result.reserve(offsets.size() / sizeof(flatbuffers::uoffset_t));
  for (size_t at = 0; at < offsets.size(); at += sizeof(flatbuffers::uoffset_t)) {
    result.push_back({*file_, &offsets[at]});
  }
  return result;
}

std::span<const std::byte> Table::items(int field, size_t item_size) const {
  if (!has(field)) return {};
  file_->check(table_->VerifyOffset(file_->verifier_, slot(field)));
  const auto* vector = table_->GetPointer<const flatbuffers::Vector<uint8_t>*>(slot(field));
  file_->check(
      file_->verifier_.VerifyVectorOrString(reinterpret_cast<const uint8_t*>(vector), item_size));
  return std::as_bytes(std::span(vector->data(), vector->size() * item_size));
}

}  // namespace ferrule::tflite
