#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "vision/eval/layouts.h"
#include "vision/folder.h"
#include "vision/labels.h"
#include "vision/lines.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;

/// A class, and then a box's centre and size, or else the points of an outline.
TrueObject parse_object(std::string_view line) {
  const auto next_word = [&] {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    line = trimmed(line.substr(word.size()));
    return word;
  };
  const std::optional<int64_t> id = parse_index(next_word());
  require(id.has_value(), "does not start with a class number");
  std::vector<double> values;
  while (!line.empty()) {
    const std::string_view word = next_word();
    const std::optional<double> value = parse_number(word);
    // Annotators overshoot the edges a little; pixels would overshoot them a lot.
    require(value && *value > -0.5 && *value < 1.5, "'{:.20}' is not a fraction of the image",
            word);
    values.push_back(*value);
  }
  require(values.size() >= 4 && values.size() % 2 == 0,
          "has {} numbers after the class, which make neither a box nor an outline", values.size());
  if (values.size() == 4) {
    require(values[2] >= 0 && values[3] >= 0, "has a negative size");
    return {*id, {values[0] - values[2] / 2, values[1] - values[3] / 2, values[2], values[3]}};
  }
  std::array<double, 2> low{values[0], values[1]};
  std::array<double, 2> high = low;
  for (size_t i = 0; i < values.size(); ++i) {
    low[i % 2] = std::min(low[i % 2], values[i]);
    high[i % 2] = std::max(high[i % 2], values[i]);
  }
  return {*id, {low[0], low[1], high[0] - low[0], high[1] - low[1]}};
}

/// Tools put the class names among the labels, or anywhere from there to the dataset's root.
std::optional<fs::path> find_names(const fs::path& labels) {
  for (fs::path folder = spelled_out(labels);; folder = folder.parent_path()) {
    for (const char* name : {"data.yaml", "dataset.yaml", "classes.txt", "obj.names"}) {
      std::error_code ignored;
      if (fs::exists(folder / name, ignored)) return folder / name;
    }
    if (folder.filename() != "labels" && !is_split(folder)) return std::nullopt;
  }
}

void list_classes(const fs::path& folder, Dataset& dataset) {
  std::set<int64_t> used;
  for (const LabelledImage& sample : dataset.samples) {
    for (const TrueObject& object : sample.objects) used.insert(object.class_id);
  }
  require(!used.empty(),
          "{}: a detector needs COCO's JSON, or boxes in a .txt file with the name of each image",
          folder.string());
  const std::optional<fs::path> file = find_names(folder);
  if (!file) {
    for (const int64_t id : used) dataset.classes.push_back({id});
    return;
  }
  Labels names = with_context(file->string(), [&] { return read_labels(*file); });
  while (!names.empty() && names.back().empty()) names.pop_back();
  require(*used.rbegin() < std::ssize(names), "{}: has {} names, but the labels have a class {}",
          file->string(), names.size(), *used.rbegin());
  for (const std::string& name : names)
    dataset.classes.push_back({std::ssize(dataset.classes), name});
  dataset.complete = true;
  dataset.files.push_back(*file);
  dataset.notes.push_back(fmt::format("taking the data's class names from {}", file->string()));
}

}  // namespace

void read_yolo_labels(const Split& split, const fs::path& folder, Dataset& dataset) {
  dataset.format = "YOLO labels";
  dataset.normalized = true;
  int64_t unlabelled = 0;
  for (const fs::path& image : split.images) {
    const fs::path name = image.lexically_relative(split.folder);
    LabelledImage& sample = dataset.samples.emplace_back(LabelledImage{image});
    const std::string stem = fs::path(name).replace_extension();
    const std::optional<int64_t> number = parse_index(stem);
    sample.coco_id = (number ? nlohmann::json(*number) : nlohmann::json(stem))
                         .dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);

    fs::path file = folder / (stem + ".txt");
    std::error_code ignored;
    if (!fs::exists(file, ignored) && !fs::exists(file.replace_extension(".TXT"), ignored)) {
      ++unlabelled;
      continue;
    }
    dataset.files.push_back(file);
    with_context(file.string(), [&] {
      for_each_line(read_file(file, kMaxTextBytes).text(), [&](std::string_view line) {
        if (!line.starts_with('#')) sample.objects.push_back(parse_object(line));
      });
    });
  }
  // Between equal scores, COCO's rule puts the image with the lower id first.
  std::ranges::stable_sort(dataset.samples, {}, [](const LabelledImage& sample) {
    return parse_index(sample.coco_id).value_or(std::numeric_limits<int64_t>::max());
  });
  list_classes(folder, dataset);
  note_count(dataset, unlabelled, "taken to show no object, for want of a label file");
}

}  // namespace ferrule
