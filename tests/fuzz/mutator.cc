// Changes a model's fields and writes it out again, so that most mutants get past the parser.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <random>
#include <span>

#include "fuzz/tree.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
// NOLINTEND(readability-identifier-naming)

namespace ferrule::fuzz {
namespace {

using enum Field::Kind;

struct Place {
  Field* parent;
  size_t index;

  Field& field() const { return parent->fields[index]; }
  bool is_like(const Place& other) const {
    return parent->type == other.parent->type && field().number == other.field().number;
  }
};

void collect(Field& message, std::vector<Place>& places) {
  for (size_t i = 0; i < message.fields.size(); ++i) {
    places.push_back({&message, i});
    collect(message.fields[i], places);
  }
}

std::vector<Place> places_in(Field& model) {
  std::vector<Place> places;
  collect(model, places);
  return places;
}

class Mutator {
 public:
  Mutator(const Format& format, unsigned seed) : format_(format), random_(seed) {}

  size_t below(size_t limit) { return random_() % limit; }

  void mutate(Field& model) {
    const std::vector<Place> places = places_in(model);
    if (places.empty()) return;
    const Place place = pick(places);
    std::vector<Field>& siblings = place.parent->fields;
    const auto position = siblings.begin() + static_cast<ptrdiff_t>(place.index);
    switch (below(12)) {
      case 0: siblings.erase(position); return;
      case 1: siblings.insert(position, Field(place.field())); return;
      case 2: return graft(places, places);
      case 3: return siblings.push_back({static_cast<int>(below(10)), kNumber, number(0, 8)});
      default: return change(place.field(), places);
    }
  }

  /// Copies a field from `donors` to a place of the same kind.
  void graft(const std::vector<Place>& places, std::vector<Place> donors) {
    if (places.empty()) return;
    const Place place = pick(places);
    std::erase_if(donors, [&](const Place& donor) { return !donor.is_like(place); });
    if (donors.empty()) return;
    Field copy = pick(donors).field();
    if (below(2) == 0) {
      place.field() = std::move(copy);
    } else {
      place.parent->fields.push_back(std::move(copy));
    }
  }

 private:
  template <class List>
  typename List::value_type pick(const List& list) {
    return list[below(list.size())];
  }

  uint64_t number(uint64_t old, size_t width) {
    using Limits = std::numeric_limits<float>;
    constexpr std::array kFloats{0.F,
                                 -1.F,
                                 0.5F,
                                 2.F,
                                 1e-9F,
                                 3e9F,
                                 Limits::max(),
                                 Limits::denorm_min(),
                                 -0.F,
                                 -1e9F,
                                 Limits::infinity(),
                                 Limits::quiet_NaN()};
    const uint64_t power = uint64_t{1} << below(8 * width);
    switch (below(10)) {
      case 0: return old + 1;
      case 1: return old - 1;
      case 2: return ~uint64_t{0} - below(5);
      case 3: return power - below(2);
      case 4: return (uint64_t{1} << (8 * width - 1)) - below(2);
      case 5: return std::bit_cast<uint32_t>(pick(kFloats));
      case 6: return below(256);
      default: return below(10);
    }
  }

  void change(Field& field, const std::vector<Place>& places) {
    if (field.kind == kMessage) {
      if (!field.fields.empty()) change(field.fields[below(field.fields.size())], places);
    } else if (field.kind == kBytes) {
      change_bytes(field, places);
    } else if (below(8) > 0) {
      field.value = number(field.value, field.width == 0 ? 8 : field.width);
    } else {
      // Extents must often change together.
      const uint64_t from = field.value;
      const uint64_t to = below(40);
      for (const Place& other : places) {
        const bool is_extent = other.parent->type == 'd' || other.parent->type == 'T';
        if (is_extent && other.field().number == 1 && other.field().value == from) {
          other.field().value = to;
        }
      }
    }
  }

  void change_bytes(Field& field, const std::vector<Place>& places) {
    std::string& bytes = field.bytes;
    const size_t width = field.width > 1 ? field.width : pick(std::array<size_t, 4>{1, 4, 4, 8});
    switch (below(8)) {
      case 0: bytes = pick(format_.words); return;
      case 1: bytes = std::string(pick(places).field().bytes); return;
      case 2: return bytes.resize(bytes.size() - std::min(width, bytes.size()));
      case 3: bytes.append(width, '\0'); [[fallthrough]];
      default:
        if (bytes.size() < width) return;
        char* const item = &bytes[below(bytes.size() / width) * width];
        uint64_t value = 0;
        std::memcpy(&value, item, width);
        value = number(value, width);
        std::memcpy(item, &value, width);
    }
  }

  const Format& format_;
  std::minstd_rand random_;
};

std::string_view text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

const Format& format_of(std::string_view file) {
  return file.size() >= 8 && file.substr(4, 4) == "TFL3" ? tflite_format() : onnx_format();
}

size_t store(const std::string& file, uint8_t* out, size_t max_size) {
  if (file.size() > max_size) return 0;
  std::ranges::copy(file, out);
  return file.size();
}

}  // namespace
}  // namespace ferrule::fuzz

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using namespace ferrule::fuzz;
  const Format& format = format_of(text(data, size));
  Mutator mutator(format, seed);
  std::optional<Field> model = format.decode(text(data, size));
  // The parsers need damaged files too.
  if (!model || mutator.below(10) == 0) return LLVMFuzzerMutate(data, size, max_size);
  for (size_t left = 1 + mutator.below(2); left > 0; --left) mutator.mutate(*model);
  return store(format.encode(*model), data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                            size_t other_size, uint8_t* out, size_t max_size,
                                            unsigned seed) {
  using namespace ferrule::fuzz;
  const Format& format = format_of(text(data, size));
  std::optional<Field> model = format.decode(text(data, size));
  std::optional<Field> donor = format.decode(text(other, other_size));
  if (!model || !donor) return 0;
  Mutator mutator(format, seed);
  if (mutator.below(2) == 0) {
    format.append(*model, std::move(*donor));
  } else {
    mutator.graft(places_in(*model), places_in(*donor));
  }
  return store(format.encode(*model), out, max_size);
}
// NOLINTEND(readability-identifier-naming)
