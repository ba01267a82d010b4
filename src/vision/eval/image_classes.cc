#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "vision/eval/layouts.h"
#include "vision/folder.h"
#include "vision/lines.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

/// Makes the classes from what each sample calls its own: numbers if all are, and otherwise names.
void assign_classes(const std::vector<std::string>& texts, bool numbers_are_names,
                    Dataset& dataset) {
  dataset.numbered = std::ranges::all_of(texts, [](auto& t) { return parse_index(t).has_value(); });
  dataset.complete = !dataset.numbered;
  std::map<std::string, int64_t> ids;
  std::set<int64_t> taken;
  for (const std::string& text : texts) ids.emplace(text, 0);
  for (auto& [text, id] : ids) {
    id = dataset.numbered ? *parse_index(text) : std::ssize(dataset.classes);
    if (!taken.insert(id).second) continue;
    dataset.classes.push_back({id, !dataset.numbered || numbers_are_names ? text : ""});
  }
  for (size_t i = 0; i < texts.size(); ++i) dataset.samples[i].class_id = ids.at(texts[i]);
}

/// With CSV's quotes undone, and without blank ones at the end.
std::vector<std::string> split_fields(std::string_view line, char separator) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == separator && !quoted) {
      fields.emplace_back();
    } else if (line[i] != '"') {
      fields.back() += line[i];
    } else if (quoted && line.substr(i).starts_with("\"\"")) {
      fields.back() += line[++i];
    } else {
      quoted = !quoted;
    }
  }
  for (std::string& field : fields) field = std::string(trimmed(field));
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

/// Picks the image and the class from each line of a table: by the header, if it names their
/// columns, and otherwise from a line that starts with an image, even one that is missing.
class RowParser {
 public:
  explicit RowParser(const ImageIndex& images) : images_(images) {}

  /// The image and whatever is given for it; nothing, for a line of another kind.
  std::vector<std::string> parse(std::string_view line) {
    if (header_) {
      std::vector<std::string> fields = split_fields(line, header_->separator);
      fields.resize(std::max(header_->image, header_->label) + 1);
      return {fields[header_->image], fields[header_->label]};
    }
    for (const char separator : {'\t', ';', ','}) {
      std::vector<std::string> fields = split_fields(line, separator);
      if (fields.size() < 2) continue;
      if (names_image(fields[0])) return fields;
      if (take_header(fields, separator)) return {};
    }
    // Between spaces, both may have spaces of their own, and the name's extension shows its end.
    for (size_t end = line.find(' '); end < kMaxName; end = line.find(' ', end + 1)) {
      const std::string name(line.substr(0, end));
      if (image_format_of(name) || (end == line.rfind(' ') && names_image(name))) {
        return {name, std::string(trimmed(line.substr(end)))};
      }
    }
    const std::string alone(line.substr(0, line.find_last_not_of(";,") + 1));
    return image_format_of(alone) ? std::vector{alone} : std::vector<std::string>{};
  }

 private:
  static constexpr size_t kMaxName = 4096;
  static constexpr size_t kMaxColumns = 256;

  struct Header {
    char separator;
    size_t image;
    size_t label;
  };

  bool names_image(const std::string& text) const {
    return image_format_of(text) || images_.find(text) != nullptr;
  }

  bool take_header(const std::vector<std::string>& fields, char separator) {
    const auto column = [&](std::initializer_list<std::string_view> titles) {
      for (const std::string_view title : titles) {
        const auto found = std::ranges::find(fields, title, lower_case);
        if (found != fields.end()) return static_cast<size_t>(found - fields.begin());
      }
      return kMaxColumns;
    };
    const Header header{
        separator, column({"file", "filename", "file_name", "path", "image", "image_id", "id"}),
        column({"label", "class", "class_id", "category", "target"})};
    if (std::max(header.image, header.label) < kMaxColumns) header_ = header;
    return header_.has_value();
  }

  const ImageIndex& images_;
  std::optional<Header> header_;
};

bool is_filler(std::string_view line) {
  return line.starts_with('#') || line.find_first_not_of("\t;,\" ") == std::string_view::npos;
}

/// One "NaN" must not turn a column of numbers into names.
void require_one_kind(const std::vector<std::string>& classes) {
  std::set<std::string_view> names(classes.begin(), classes.end());
  const size_t numbers = std::erase_if(names, [](auto name) { return parse_index(name); });
  if (!names.empty() && numbers > 3 * names.size()) {
    fail("the class '{:.40}' is not a number, as the others are", *names.begin());
  }
}

}  // namespace

void read_class_folders(const Split& split, Dataset& dataset) {
  dataset.format = "class folders";
  std::vector<std::string> names;
  for (const fs::path& image : split.images) {
    const fs::path within = image.lexically_relative(split.folder);
    if (!within.has_parent_path()) continue;
    dataset.samples.push_back({image});
    names.push_back(*within.begin());
  }
  require(!names.empty(),
          "{}: a classifier needs a folder for each class, or a file with an image and its class "
          "on each line",
          split.folder.string());
  note_count(dataset, std::ssize(split.images) - std::ssize(names),
             "left out for being in no class");
  assign_classes(names, /*numbers_are_names=*/true, dataset);
}

bool is_class_table(const fs::path& file, const ImageIndex& images) {
  constexpr std::array<std::string_view, 3> kExtensions{".csv", ".tsv", ".txt"};
  if (std::ranges::count(kExtensions, extension_of(file)) == 0) return false;
  const Blob text =
      with_context(file.string(), [&] { return read_file(file, kMaxAnnotationBytes); });
  constexpr size_t kFirstBytes = 4096;
  std::string start(text.text().substr(0, kFirstBytes));
  std::erase(start, '\0');  // So that UTF-16 is found, and then refused by name.
  std::vector<std::string_view> lines = split_lines(start);
  std::erase_if(lines, is_filler);
  RowParser parser(images);
  const int64_t rows = std::ranges::count_if(lines, [&](std::string_view line) {
    // Without an extension, a class's number in a list of names could pass for an image.
    const std::vector<std::string> row = parser.parse(line);
    return row.size() > 1 && (image_format_of(row[0]) ||
                              (extension_of(file) != ".txt" && images.find(row[0]) != nullptr));
  });
  return rows > 0 && 2 * rows >= std::ssize(lines) - 1;
}

void read_class_table(const fs::path& file, const ImageIndex& images, Dataset& dataset) {
  dataset.format = "labels file";
  std::vector<std::string> classes;
  std::set<const fs::path*> seen;
  int64_t missing = 0;
  RowParser parser(images);
  const auto read_row = [&](std::string_view line) {
    const std::vector<std::string> row = parser.parse(line);
    if (row.empty() && classes.empty() && missing == 0) return;  // A title or a header.
    require(row.size() == 2 && !row[0].empty() && !row[1].empty(),
            "is not an image and its class{}",
            row.size() > 2 ? "; a header could name the columns 'file' and 'class'" : "");
    const fs::path* image = images.find(row[0]);
    missing += image == nullptr ? 1 : 0;
    if (image == nullptr) return;
    require(seen.insert(image).second, "{} has a class already", row[0]);
    dataset.samples.push_back({*image});
    classes.push_back(row[1]);
  };
  with_context(file.string(), [&] {
    const Blob text = read_file(file, kMaxAnnotationBytes);
    for_each_line(text.text(), [&](std::string_view line) {
      if (!is_filler(line)) read_row(line);
    });
    require(!classes.empty(), "has no line with one of the images and its class");
    require_one_kind(classes);
  });
  note_count(dataset, missing, "listed but not found");
  assign_classes(classes, /*numbers_are_names=*/false, dataset);
}

}  // namespace ferrule
