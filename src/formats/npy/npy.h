#pragma once

#include <string>

#include "base/file.h"
#include "graph/tensor.h"

namespace ferrule {

/// Reads a NumPy array of format version 1 to 3, in either byte order and either axis order. The
/// result may refer to `file`. Errors give the cause; callers name the file.
Tensor decode_npy(const Blob& file);

/// The stored elements as a .npy file, which has no place for their quantization.
std::string encode_npy(const Tensor& tensor);

}  // namespace ferrule
