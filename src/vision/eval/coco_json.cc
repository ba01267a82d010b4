#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "vision/eval/layouts.h"
#include "vision/folder.h"

namespace ferrule {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

int64_t integer_in(const Json& record, const char* key) {
  const double value = record.at(key).get<double>();
  require(value >= 0 && value <= 0x1p31 && value == static_cast<int64_t>(value),
          "'{}' is not a whole number from 0 to 2^31", key);
  return static_cast<int64_t>(value);
}

const Json& id_in(const Json& record, const char* key) {
  const Json& id = record.at(key);
  require(id.is_number() || id.is_string(), "'{}' is neither a number nor a string", key);
  return id;
}

/// Calls `body`, and makes an Error of whatever the parser throws.
template <class Body>
void translating(Body body) {
  try {
    body();
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("{:.200}", message.substr(message.find("] ") + 2));
  }
}

template <class Read>
void for_each_record(const Json& root, const char* key, Read read) {
  require(root.contains(key) && root[key].is_array(), "has no list of '{}', as COCO's files do",
          key);
  int64_t index = 0;
  for (const Json& record : root[key]) {
    with_context(fmt::format("{}[{}]", key, index++), [&] { translating([&] { read(record); }); });
  }
}

TrueObject parse_object(const Json& annotation) {
  const auto [x, y, width, height] = annotation.at("bbox").get<std::array<double, 4>>();
  require(width >= 0 && height >= 0, "'bbox' has a negative size");
  const auto crowd = annotation.find("iscrowd");
  return {integer_in(annotation, "category_id"),
          {x, y, width, height},
          annotation.value("area", width * height),
          crowd != annotation.end() && (*crowd == 1 || *crowd == true)};
}

void read_records(const Json& root, const ImageIndex& images, Dataset& dataset) {
  std::map<int64_t, std::string> classes;
  for_each_record(root, "categories", [&](const Json& category) {
    require(classes.emplace(integer_in(category, "id"), category.value("name", "")).second,
            "its id is taken");
  });
  for (const auto& [id, name] : classes) dataset.classes.push_back({id, name});

  std::map<Json, LabelledImage> samples;  // By id, which is how COCO's rule orders equal scores.
  for_each_record(root, "images", [&](const Json& image) {
    const fs::path* path = images.find(image.at("file_name").get<std::string>());
    LabelledImage sample{.image = path != nullptr ? *path : "",
                         .coco_id = id_in(image, "id").dump()};
    if (image.contains("width") && image.contains("height")) {
      sample.size = {integer_in(image, "width"), integer_in(image, "height")};
    }
    require(samples.emplace(image.at("id"), sample).second, "its id is taken");
  });

  for_each_record(root, "annotations", [&](const Json& annotation) {
    const auto sample = samples.find(id_in(annotation, "image_id"));
    require(sample != samples.end(), "no image has its 'image_id'");
    const TrueObject& object = sample->second.objects.emplace_back(parse_object(annotation));
    require(classes.contains(object.class_id), "no category has its 'category_id'");
  });

  for (auto& [id, sample] : samples) {
    if (!sample.image.empty()) dataset.samples.push_back(std::move(sample));
  }
  require(!dataset.samples.empty(), "none of its {} images is in the folder", samples.size());
  note_count(dataset, std::ssize(samples) - std::ssize(dataset.samples), "listed but not found");
}

}  // namespace

bool is_coco_json(const fs::path& file) {
  // COCO keeps files of the same form for its other tasks beside the one with all the boxes.
  const std::string name = file.filename();
  if (extension_of(file) != ".json" || name.starts_with("person_keypoints")) return false;
  const Blob text =
      with_context(file.string(), [&] { return read_file(file, kMaxAnnotationBytes); });
  return std::ranges::all_of(std::array{"\"annotations\"", "\"bbox\""}, [&](const char* key) {
    return text.text().find(key) != std::string_view::npos;
  });
}

void read_coco_json(const fs::path& file, const ImageIndex& images, Dataset& dataset) {
  dataset.format = "COCO JSON";
  dataset.complete = true;
  dataset.files.push_back(file);
  with_context(file.string(), [&] {
    translating([&] {
      read_records(Json::parse(read_file(file, kMaxAnnotationBytes).text()), images, dataset);
    });
  });
}

}  // namespace ferrule
