#include "vision/metadata/attachments.h"

#include <zip.h>

#include <new>
#include <utility>

#include "base/error.h"
#include "vision/lines.h"

namespace ferrule {

Attachments::Attachments(const Blob& model) : archive_(nullptr, zip_discard) {
  zip_source_t* source = zip_source_buffer_create(model.data.get(), model.size, 0, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (!archive_) zip_source_free(source);
}

std::optional<std::string> Attachments::read(const std::string& name) const {
  zip_stat_t stat{};
  if (!archive_ || zip_stat(archive_.get(), name.c_str(), 0, &stat) != 0) return std::nullopt;
  require(stat.size <= kMaxTextBytes, "{} is over the limit of {} bytes", name, kMaxTextBytes);
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive_.get(), stat.index, 0), zip_fclose);
  std::string text(stat.size, '\0');
  char extra = 0;  // Only a read at the end verifies the checksum.
  require(file && zip_fread(file.get(), text.data(), text.size()) == std::ssize(text) &&
              zip_fread(file.get(), &extra, 1) == 0,
          "{} is damaged", name);
  return text;
}

}  // namespace ferrule
