#include "formats/npy/npz.h"

#include <zip.h>

#include <deque>
#include <memory>

#include "base/error.h"
#include "formats/npy/npy.h"

namespace ferrule {
namespace {

using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using ZipArchive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

constexpr zip_uint16_t kFirstDosDate = (1 << 5) | 1;  // 1 January 1980.
constexpr std::string_view kComment = "Written by Ferrule";

ZipSource source_of(std::string_view bytes) {
  ZipSource source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr),
                   zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

/// `bytes` must last until the archive is closed.
void add(zip_t* archive, const std::string& name, std::string_view bytes) {
  const ZipSource source = source_of(bytes);
  const zip_int64_t index = zip_file_add(archive, name.c_str(), source.get(), ZIP_FL_ENC_GUESS);
  if (index >= 0) zip_source_keep(source.get());  // The archive has taken one reference.
  if (index < 0 || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
      zip_file_set_dostime(archive, index, 0, kFirstDosDate, 0) != 0) {
    fail("cannot store '{}': {}", name, zip_strerror(archive));
  }
}

std::vector<std::byte> contents_of(zip_source_t* source) {
  zip_stat_t stat{};
  require(zip_source_stat(source, &stat) == 0 && zip_source_open(source) == 0,
          "cannot open the finished archive");
  std::vector<std::byte> bytes(stat.size);
  require(zip_source_read(source, bytes.data(), bytes.size()) == std::ssize(bytes),
          "cannot read the finished archive");
  return bytes;
}

}  // namespace

std::vector<std::byte> encode_npz(std::span<const NpzEntry> entries) {
  const ZipSource memory = source_of({});
  ZipArchive archive(zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr), zip_discard);
  if (!archive) throw std::bad_alloc();
  zip_source_keep(memory.get());

  std::deque<std::string> files;
  for (const auto& [name, tensor] : entries) {
    add(archive.get(), name + ".npy", files.emplace_back(encode_npy(tensor)));
  }
  if (zip_set_archive_comment(archive.get(), kComment.data(), kComment.size()) != 0 ||
      zip_close(archive.get()) != 0) {
    fail("cannot archive: {}", zip_strerror(archive.get()));
  }
  std::ignore = archive.release();  // Closing has freed it.
  return contents_of(memory.get());
}

bool is_our_npz(std::string_view file) { return file.ends_with(kComment); }

}  // namespace ferrule
