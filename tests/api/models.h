#pragma once

#include <map>
#include <string>
#include <vector>

#include "ferrule/ferrule.hpp"

namespace ferrule::testing {

using Extents = std::vector<int64_t>;

/// Seeded values between -1 and 1, enough for `shape`.
std::vector<float> noise(const Extents& shape, unsigned seed = 0);

/// Writes an ONNX file with one float input, "x".
class OnnxFile {
 public:
  /// Negative extents are left unbound.
  explicit OnnxFile(const Extents& input_shape);

  /// These two give the name of what they add.
  std::string weights(const Extents& shape);
  std::string node(const std::string& op, const std::vector<std::string>& inputs,
                   const std::map<std::string, Extents>& attributes = {});

  /// The file, with these outputs.
  std::string bytes(const std::vector<std::string>& outputs) const;

 private:
  std::string graph_;
  int names_ = 0;
};

Model load(const std::string& bytes);

/// "x" doubled.
std::string doubler(const Extents& shape);

/// A convolution into `channels` with a Relu, and the means of that, as two outputs.
std::string conv_net(const Extents& shape, int64_t channels = 8);

/// The elements of float results, one after another.
std::vector<float> flattened(std::span<const Tensor> tensors);

}  // namespace ferrule::testing
