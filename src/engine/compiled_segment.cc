#include "engine/compiled_segment.h"

#include <algorithm>

namespace ferrule {

bool CompiledSegment::takes(Types types, Tensors values) const {
  return values.empty() ? std::ranges::equal(input_types, types) : takes(values);
}

bool CompiledSegment::takes(Tensors arguments) const {
  return std::ranges::equal(input_types, arguments, {}, {}, &Tensor::type) &&
         std::ranges::all_of(consulted, [&](const auto& known) {
           return std::ranges::equal(known.second.bytes(), arguments[known.first].bytes());
         });
}

}  // namespace ferrule
