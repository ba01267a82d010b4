ferrule_module(passes
  SOURCES activations.cc convolution.cc fusion.cc movement.cc optimize.cc quantization.cc
          rewrite.cc transposes.cc
  USES ops)
