ferrule_module(ops
  SOURCES builder.cc conv.cc elementwise.cc fused.cc matmul.cc movement.cc pool.cc reduce.cc
          resize.cc verify.cc window.cc
  USES graph)
