#include "vision/eval/numbering.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <set>

#include "base/error.h"
#include "vision/lines.h"

namespace ferrule {
namespace {

constexpr int64_t kNone = -1;

std::string plain(std::string_view name) {
  std::string text(trimmed(name));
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

/// For each of the data's classes, the model's classes of that name. ImageNet has two of "crane",
/// and both a "cardigan" and a "Cardigan, Cardigan Welsh corgi", so the closest spelling counts.
std::vector<std::set<int64_t>> namesakes(const Dataset& dataset, const Labels& model) {
  constexpr size_t kMostOfAName = 16;
  std::array<std::map<std::string, std::set<int64_t>>, 3> by_closeness;
  for (int64_t id = 0; id < std::ssize(model); ++id) {
    for (const std::string& alias : aliases_of(model[id])) {
      if (alias == plain(model[id])) by_closeness[0][alias].insert(id);
      by_closeness[1][alias].insert(id);
      by_closeness[2][lower_case(alias)].insert(id);
    }
  }
  std::vector<std::set<int64_t>> result(dataset.classes.size());
  for (size_t i = 0; i < result.size(); ++i) {
    const std::string name = plain(dataset.classes[i].name);
    for (size_t tier = 0; tier < by_closeness.size() && result[i].empty(); ++tier) {
      const std::set<int64_t>& ids = by_closeness[tier][tier == 2 ? lower_case(name) : name];
      if (ids.size() <= kMostOfAName) result[i] = ids;
    }
  }
  return result;
}

/// For each of the data's classes, whether it occurs.
std::vector<bool> occurrences(const Dataset& dataset) {
  std::set<int64_t> ids;
  for (const LabelledImage& sample : dataset.samples) {
    if (dataset.task == Task::kClassify) ids.insert(sample.class_id);
    for (const TrueObject& object : sample.objects) ids.insert(object.class_id);
  }
  std::vector<bool> result;
  result.reserve(dataset.classes.size());
  for (const DataClass& data : dataset.classes) result.push_back(ids.contains(data.id));
  return result;
}

/// The model's class for the data's class with this id, at this place.
using Mapping = std::function<int64_t(int64_t id, int64_t place)>;

struct Rule {
  std::string_view name;
  bool applies;
  Mapping model_class;
};

Mapping by_number(int64_t shift) {
  return [=](int64_t id, int64_t /*place*/) { return id + shift; };
}

Mapping in_order(int64_t shift) {
  return [=](int64_t /*id*/, int64_t place) { return place + shift; };
}

/// `index` gives a class's place among COCO's 80.
Mapping to_coco_id(const Mapping& index, int64_t shift) {
  return [=](int64_t id, int64_t place) {
    return index(id, place) < kCocoClasses ? coco_ids()[index(id, place)] + shift : kNone;
  };
}

int64_t from_coco_id(int64_t id, int64_t /*place*/) {
  return std::ranges::find(coco_ids(), id) - coco_ids().begin();
}

int64_t highest_id(const Dataset& dataset) {
  return std::ranges::max(dataset.classes, {}, &DataClass::id).id;
}

/// The most usual first. `count` is the model's, or 0 if that is unknown.
std::vector<Rule> counting_rules(const Dataset& dataset, int64_t count, bool first_occurs) {
  constexpr std::string_view kTo90 = "from the data's 80 classes to the model's 90 COCO ids";
  constexpr std::string_view kTo91 = "from the data's 80 classes to the model's 91 COCO ids";
  const int64_t listed = std::ssize(dataset.classes);
  const bool complete = dataset.complete;
  const bool open = !complete;
  const bool detects = dataset.task == Task::kDetect;
  const bool coco = detects && (open || listed == kCocoClasses);
  const Mapping index = complete ? in_order(0) : by_number(0);
  return {
      {"by number, after the model's background class", open && count == kImageNetClasses + 1,
       by_number(1)},
      {kTo90, coco && count == kCocoLastId, to_coco_id(index, -1)},
      {kTo91, coco && count == kCocoLastId + 1, to_coco_id(index, 0)},
      {"in order", complete && (count == listed || count == 0), in_order(0)},
      {kByNumber, dataset.numbered && (open || count == 0), by_number(0)},
      {"by number, which the data counts from 1",
       open && (count == highest_id(dataset) || count == kImageNetClasses || count == kCocoLastId),
       by_number(-1)},
      {"in the alphabetical order of their numbers",
       open && count == listed && !dataset.classes.front().name.empty(), in_order(0)},
      {"in order, after the model's background class",
       complete && count == listed + 1 && (detects || listed == kImageNetClasses), in_order(1)},
      {"in order, after the data's unused first class",
       complete && count == listed - 1 && !first_occurs, in_order(-1)},
      {"from the data's 91 COCO ids to the model's 80 classes",
       coco && open && count == kCocoClasses, from_coco_id},
      {kTo90, coco && count == 0, to_coco_id(index, -1)},
      {kTo91, coco && count == 0, to_coco_id(index, 0)}};
}

}  // namespace

std::vector<Numbering> possible_numberings(const Dataset& dataset, const Labels& model) {
  const std::vector<bool> occurs = occurrences(dataset);
  require(std::ranges::count(occurs, true) > 0, "the data has no objects");
  const std::vector<std::set<int64_t>> named = namesakes(dataset, model);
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
                          (named[place].empty() || named[place].contains(id)) &&
                          numbering.data_ids.emplace(id, data.id).second;
        if (fits || !needed) continue;
        if (obstacle == nullptr) obstacle = &data;
        return std::nullopt;
      }
    }
    return numbering;
  };
  const auto first_namesake = [&](int64_t /*id*/, int64_t place) {
    return named[place].empty() ? kNone : *named[place].begin();
  };
  if (std::optional<Numbering> by_name = follow({kByName, true, first_namesake})) {
    for (size_t place = 0; place < named.size(); ++place) {
      for (const int64_t id : named[place])
        by_name->data_ids.emplace(id, dataset.classes[place].id);
    }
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
  require(dataset.complete, "it has the class {}, but the model has {} classes",
          highest_id(dataset), count);
  fail(
      "its {} classes match the model's {} neither by order nor by name, as '{}' shows; name the "
      "model's classes with --labels",
      occurs.size(), count, obstacle->name);
}

}  // namespace ferrule
