ferrule_module(ops
  SOURCES attention.cc builder.cc conv.cc conv_transpose.cc elementwise.cc fourier.cc fused.cc
          indexing.cc matmul.cc movement.cc nms.cc normalize.cc numbers.cc pool.cc reduce.cc
          resize.cc sampling.cc selection.cc soft_nms.cc ssd.cc verify.cc window.cc
  USES graph)
