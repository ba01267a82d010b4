#include "api/loans.h"

#include <algorithm>

#include "api/tensors.h"

namespace ferrule::api {

void Lender::reserve() {
  constexpr size_t kMaxBuffers = 4;
  const auto idle =
      std::ranges::find_if(buffers_, [](const auto& buffer) { return buffer->holders == 1; });
  if (idle != buffers_.end()) {
    std::rotate(idle, idle + 1, buffers_.end());
    return;
  }
  if (buffers_.size() == kMaxBuffers) buffers_.erase(buffers_.begin());
  buffers_.push_back({new ferrule_buffer, LetGo{}});
}

void Lender::lend(const Tensor& result, ferrule_tensor& output) {
  ferrule_tensor_release(&output);
  output.buffer = buffers_.back().get();
  output.buffer->tensor = result;
  ++output.buffer->holders;
  describe(result.type(), output);
  output.data = result.data();
  output.bytes = result.bytes().size();
}

void Lender::LetGo::operator()(ferrule_buffer* buffer) const {
  if (--buffer->holders == 0) delete buffer;
}

}  // namespace ferrule::api

void ferrule_tensor_release(ferrule_tensor* tensor) {
  if (tensor == nullptr) return;
  if (tensor->buffer != nullptr) {
    tensor->buffer->tensor = {};
    ferrule::api::Lender::LetGo{}(tensor->buffer);
  }
  *tensor = {};
}
