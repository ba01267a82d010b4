#include "vision/eval/numbering.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "base/error.h"
#include "vision/lines.h"

namespace ferrule {
namespace {

constexpr int64_t kNone = -1;

std::string plain(std::string_view name) {
  std::string text = lower_case(std::string(name));
  std::ranges::replace(text, '_', ' ');
  return text;
}

/// "n01443537 goldfish, Carassius auratus" also goes by its synset, its words, and its first term.
std::set<std::string> aliases_of(const std::string& label) {
  constexpr size_t kSynsetLength = 9;
  std::string name = plain(label);
  std::set<std::string> aliases{name};
  if (name.size() > kSynsetLength && name[0] == 'n' &&
      name.find_first_not_of("0123456789", 1) == kSynsetLength) {
    aliases.insert(name.substr(0, kSynsetLength));
    aliases.insert(name = name.substr(kSynsetLength + 1));
  }
  aliases.insert(name.substr(0, name.find(',')));
  aliases.erase("");
  return aliases;
}

/// For each of the data's classes, the model's one class of that name, or kNone.
std::vector<int64_t> namesakes(const Dataset& dataset, const Labels& model) {
  std::map<std::string, int64_t> ids;
  for (int64_t id = 0; id < std::ssize(model); ++id) {
    for (const std::string& alias : aliases_of(model[id])) {
      if (!ids.emplace(alias, id).second) ids[alias] = kNone;
    }
  }
  std::vector<int64_t> result;
  for (const DataClass& data : dataset.classes) {
    const auto found = ids.find(plain(data.name));
    result.push_back(found == ids.end() ? kNone : found->second);
  }
  return result;
}

/// For each of the data's classes, whether it occurs.
std::vector<bool> occurrences(const Dataset& dataset) {
  std::set<int64_t> ids;
  for (const Sample& sample : dataset.samples) {
    if (dataset.task == Task::kClassify) ids.insert(sample.class_id);
    for (const TrueObject& object : sample.objects) ids.insert(object.class_id);
  }
  std::vector<bool> result;
  for (const DataClass& data : dataset.classes) result.push_back(ids.contains(data.id));
  return result;
}

struct Rule {
  std::string_view name;
  bool applies;
  /// The model's class for the data's class with this id, at this place.
  std::function<int64_t(int64_t id, int64_t place)> model_class;
};

/// `count` is the model's, or 0 if that is unknown.
std::vector<Rule> counting_rules(const Dataset& dataset, int64_t count, bool first_occurs) {
  const int64_t listed = std::ssize(dataset.classes);
  const int64_t highest = std::ranges::max(dataset.classes, {}, &DataClass::id).id;
  const bool complete = dataset.complete;
  const bool open = !complete;
  const bool ordered = complete || !dataset.classes.front().name.empty();
  const bool coco = dataset.task == Task::kDetect && (open || listed == kCocoClasses);
  const auto coco_id = [complete](int64_t id, int64_t place) {
    const int64_t index = complete ? place : id;
    return index < kCocoClasses ? coco_ids()[index] : kNone;
  };
  const auto coco_index = [](int64_t id, int64_t) {
    return std::ranges::find(coco_ids(), id) - coco_ids().begin();
  };
  return {{"by number, after the model's background class", open && count == kImageNetClasses + 1,
           [](int64_t id, int64_t) { return id + 1; }},
          {"from the data's 80 classes to the model's 90 COCO ids", coco && count == kCocoLastId,
           [=](int64_t id, int64_t place) { return coco_id(id, place) - 1; }},
          {"from the data's 80 classes to the model's 91 COCO ids",
           coco && count == kCocoLastId + 1, coco_id},
          {"in order", ordered && complete && (count == listed || count == 0),
           [](int64_t, int64_t place) { return place; }},
          {"by number", dataset.numbered && (open || count == 0 || count == highest + 1),
           [](int64_t id, int64_t) { return id; }},
          {"in the alphabetical order of their numbers", ordered && open && count == listed,
           [](int64_t, int64_t place) { return place; }},
          {"by number, which the data counts from 1",
           open && (count == highest || count == kImageNetClasses || count == kCocoLastId),
           [](int64_t id, int64_t) { return id - 1; }},
          {"in order, after the model's background class", complete && count == listed + 1,
           [](int64_t, int64_t place) { return place + 1; }},
          {"in order, after the data's unused first class",
           complete && count == listed - 1 && !first_occurs,
           [](int64_t, int64_t place) { return place - 1; }},
          {"from the data's 91 COCO ids to the model's 80 classes",
           coco && open && count == kCocoClasses, coco_index},
          {"from the data's 80 classes to the model's 90 COCO ids", coco && count == 0,
           [=](int64_t id, int64_t place) { return coco_id(id, place) - 1; }},
          {"from the data's 80 classes to the model's 91 COCO ids", coco && count == 0, coco_id}};
}

}  // namespace

std::vector<Numbering> possible_numberings(const Dataset& dataset, const Labels& model) {
  const std::vector<bool> occurs = occurrences(dataset);
  require(std::ranges::count(occurs, true) > 0, "the data has no objects");
  const std::vector<int64_t> named = namesakes(dataset, model);
  const int64_t count = std::ssize(model);

  // A rule must give each class that occurs its own class of the model, and that of its name.
  const DataClass* obstacle = nullptr;
  const auto follow = [&](const Rule& rule) -> std::optional<Numbering> {
    Numbering numbering{rule.name};
    for (const bool needed : {true, false}) {
      for (size_t place = 0; place < occurs.size(); ++place) {
        if (occurs[place] != needed) continue;
        const DataClass& data = dataset.classes[place];
        const int64_t id = rule.model_class(data.id, place);
        const bool fits = id >= 0 && (count == 0 || id < count) &&
                          (named[place] == kNone || named[place] == id) &&
                          numbering.data_ids.emplace(id, data.id).second;
        if (fits || !needed) continue;
        obstacle = obstacle != nullptr && !obstacle->name.empty() ? obstacle : &data;
        return std::nullopt;
      }
    }
    return numbering;
  };
  if (const auto by_name =
          follow({"by name", true, [&](int64_t, int64_t i) { return named[i]; }})) {
    return {*by_name};
  }

  std::vector<Numbering> numberings;
  for (const Rule& rule : counting_rules(dataset, count, occurs.front())) {
    const std::optional<Numbering> numbering = rule.applies ? follow(rule) : std::nullopt;
    if (numbering &&
        std::ranges::count(numberings, numbering->data_ids, &Numbering::data_ids) == 0) {
      numberings.push_back(*numbering);
    }
  }
  if (!numberings.empty()) return numberings;
  require(!obstacle->name.empty(), "it has the class {}, but the model has {} classes",
          std::ranges::max(dataset.classes, {}, &DataClass::id).id, count);
  fail(
      "its {} classes match the model's {} neither by order nor by name, as '{}' shows; name the "
      "model's classes with --labels",
      occurs.size(), count, obstacle->name);
}

}  // namespace ferrule
