ferrule_module(passes
  SOURCES activations.cc attention.cc conv_transpose.cc convolution.cc fusion.cc gelu.cc movement.cc
          normalization.cc optimize.cc patterns.cc quantization.cc rewrite.cc transposes.cc
  USES ops)
