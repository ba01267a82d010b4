#!/bin/bash
# Usage: PYTHON=... tests/fuzz/run.sh SECONDS
# Fuzzes both formats side by side, starting from the models that the operator tests generate.
# The corpus, logs and findings stay in build/fuzz/FORMAT.
set -euo pipefail
shopt -s extglob
seconds=$1

pids=()
for format in onnx tflite; do
  folder=build/fuzz/$format
  mkdir -p "$folder/corpus"
  if [ ! -d "$folder/seeds" ]; then
    "$PYTHON" -m pytest --quiet --basetemp "$folder/tests" tests/test_"$format"_!(node).py
    mkdir "$folder/seeds"
    find "$folder/tests" -type f -name model -size -32k | while read -r model; do
      cp "$model" "$folder/seeds/$(sha1sum <"$model" | cut -c1-16)"
    done
    rm -r "$folder/tests"
  fi
  build/fuzz/bin/model_fuzzer -max_total_time="$seconds" -max_len=32768 -timeout=25 -entropic=0 \
    -artifact_prefix="$folder/" "$folder/corpus" "$folder/seeds" 2>"$folder/log" &
  pids+=($!)
done

status=0
for pid in "${pids[@]}"; do wait "$pid" || status=1; done
tail --lines=3 build/fuzz/{onnx,tflite}/log
exit $status
