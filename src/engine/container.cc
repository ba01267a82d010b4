#include "engine/container.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/file.h"

namespace ferrule {
namespace {

static_assert(std::endian::native == std::endian::little);

struct ContainerHeader {
  std::array<char, 8> magic{};
  uint32_t version = 0;
  uint32_t parts = 0;
  Digest table;
};

void require_undamaged(bool condition) { require(condition, "is truncated or damaged"); }

}  // namespace

void Container::write(const std::filesystem::path& path, std::string_view magic,
                      const Record& record) {
  std::vector<Blob> blobs{record.fields};
  blobs.insert(blobs.end(), record.arrays.begin(), record.arrays.end());

  constexpr std::array<std::byte, kCacheLine> kPadding{};
  std::vector<std::span<const std::byte>> pieces(2);
  std::vector<Part> parts;
  auto end = static_cast<int64_t>(sizeof(ContainerHeader) + blobs.size() * sizeof(Part));
  for (const Blob& blob : blobs) {
    const int64_t offset = round_up(end, kCacheLine);
    pieces.push_back(std::span(kPadding).first(offset - end));
    pieces.push_back(blob.bytes());
    parts.push_back({static_cast<uint64_t>(offset), blob.size, digest_of(blob.bytes())});
    end = offset + static_cast<int64_t>(blob.size);
  }

  pieces[1] = std::as_bytes(std::span(parts));
  ContainerHeader header{{}, kVersion, static_cast<uint32_t>(parts.size()), digest_of(pieces[1])};
  magic.copy(header.magic.data(), header.magic.size());
  pieces[0] = std::as_bytes(std::span(&header, 1));
  write_file_from(path, pieces);
}

Container::Container(Blob file, std::string_view magic) : file_(std::move(file)) {
  ContainerHeader header;
  require_undamaged(file_.size >= sizeof header && file_.text().starts_with(magic));
  std::memcpy(&header, file_.data.get(), sizeof header);
  if (header.version != kVersion) {
    fail(Fault::kUnsupported, "has format version {}, but this release reads version {}",
         header.version, kVersion);
  }
  const std::span rest = file_.bytes().subspan(sizeof header);
  require_undamaged(header.parts > 0 && header.parts <= rest.size() / sizeof(Part));
  const std::span table = rest.first(header.parts * sizeof(Part));
  require_undamaged(digest_of(table) == header.table);
  parts_.resize(header.parts);
  std::memcpy(parts_.data(), table.data(), table.size());

  uint64_t end = sizeof header + table.size();
  for (const Part& part : parts_) {
    require_undamaged(part.offset >= end && part.offset % kCacheLine == 0 &&
                      part.offset < file_.size && part.size > 0 &&
                      part.size <= file_.size - part.offset);
    end = part.offset + part.size;
    const Blob blob = file_.part(part.offset, part.size);
    (record_.fields.data ? record_.arrays.emplace_back() : record_.fields) = blob;
  }
  verify(record_.fields);
}

void Container::verify(const Blob& array) const {
  if (array.size == 0) return;
  const uint64_t offset = array.data.get() - file_.data.get();
  const Part& part = *std::ranges::lower_bound(parts_, offset, {}, &Part::offset);
  require_undamaged(digest_of(array.bytes()) == part.digest);
}

void Container::verify(const Record& nested) const {
  verify(nested.fields);
  for (const Blob& array : nested.arrays) verify(array);
}

}  // namespace ferrule
