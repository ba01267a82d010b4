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

/// The fields that are not blank, with CSV's quotes undone.
std::vector<std::string> split_fields(std::string_view line, char separator) {
  std::vector<std::string> fields(1);
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == separator && !quoted) {
      fields.emplace_back();
    } else if (line[i] != '"' || (quoted && line.substr(i).starts_with("\"\"") && ++i != 0)) {
      fields.back() += line[i];
    } else {
      quoted = !quoted;
    }
  }
  for (std::string& field : fields) field = std::string(trimmed(field));
  std::erase(fields, "");
  return fields;
}

/// The fields of a line that starts with an image's name, even one that is missing. Otherwise none.
std::vector<std::string> parse_row(std::string_view line, const ImageIndex& images) {
  const auto names_image = [&](const std::string& text) {
    return image_format_of(text) || images.find(text) != nullptr;
  };
  for (const char separator : {'\t', ';', ','}) {
    std::vector<std::string> fields = split_fields(line, separator);
    if (fields.size() > 1 && names_image(fields[0])) return fields;
  }
  // Between spaces, either of the two may have spaces of its own.
  for (const size_t space : {line.find(' '), line.rfind(' ')}) {
    const std::string name(trimmed(line.substr(0, space)));
    if (space != std::string_view::npos && names_image(name)) {
      return {name, std::string(trimmed(line.substr(space)))};
    }
  }
  return {};
}

bool is_filler(std::string_view line) {
  return line.starts_with('#') || line.find_first_not_of("\t;,\" ") == std::string_view::npos;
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
  return std::ranges::any_of(split_lines(start), [&](std::string_view line) {
    // Without an extension, a class's number in a list of names could pass for an image.
    const std::vector<std::string> row = parse_row(line, images);
    return !row.empty() && (image_format_of(row[0]) || extension_of(file) != ".txt");
  });
}

void read_class_table(const fs::path& file, const ImageIndex& images, Dataset& dataset) {
  dataset.format = "labels file";
  std::vector<std::string> classes;
  std::set<const fs::path*> seen;
  int64_t missing = 0;
  const auto read_row = [&](std::string_view line) {
    const std::vector<std::string> row = parse_row(line, images);
    if (row.empty() && classes.empty() && missing == 0) return;  // A title or a header.
    require(row.size() == 2, "is not an image and its class");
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
  });
  note_count(dataset, missing, "listed but not found");
  assign_classes(classes, /*numbers_are_names=*/false, dataset);
}

}  // namespace ferrule
