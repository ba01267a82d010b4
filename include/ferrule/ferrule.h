/* Ferrule's C API. C99.
 *
 * Errors. A function that can fail returns a status, and `ferrule_last_error` then says why. What
 * it would have created is set to NULL, and the objects that it was given stay usable. No function
 * aborts, throws or prints.
 *
 * Lifetimes. Objects may be freed in any order, and freeing NULL does nothing.
 *
 * Threads. Any object may be used from several threads, but not freed while it is in use. Calls on
 * one session take turns. After `fork`, the child may use and free every object.
 *
 * Compatibility. Within one SONAME nothing here is removed or changed. Enumerations gain values,
 * and structs other than `ferrule_tensor` gain members at their ends. */

#ifndef FERRULE_FERRULE_H
#define FERRULE_FERRULE_H

#include <stddef.h>
#include <stdint.h>

#define FERRULE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version, such as "0.1.0". */
FERRULE_API const char* ferrule_version(void);

/* Errors ---------------------------------------------------------------------------------------*/

typedef int32_t ferrule_status;
enum {
  FERRULE_OK = 0,
  FERRULE_ERROR_ARGUMENT = 1,    /* A null pointer, or a wrong shape, dtype, size or option. */
  FERRULE_ERROR_FILE = 2,        /* A file cannot be read. */
  FERRULE_ERROR_MODEL = 3,       /* The model is malformed, past a limit, or fails on this input. */
  FERRULE_ERROR_UNSUPPORTED = 4, /* The model uses something that Ferrule lacks. */
  FERRULE_ERROR_MEMORY = 5,      /* An allocation failed. */
  FERRULE_ERROR_SYSTEM = 6,      /* The system refused threads, their CPUs, or locked memory. */
  FERRULE_ERROR_INTERNAL = 7     /* A bug in Ferrule. */
};

/* One line on this thread's latest failure, valid until its next. Never NULL. */
FERRULE_API const char* ferrule_last_error(void);

/* Tensors --------------------------------------------------------------------------------------*/

typedef int32_t ferrule_dtype;
enum {
  FERRULE_FLOAT32 = 1,
  FERRULE_FLOAT16 = 2,
  FERRULE_FLOAT64 = 3,
  FERRULE_INT8 = 4,
  FERRULE_UINT8 = 5,
  FERRULE_INT16 = 6,
  FERRULE_INT32 = 7,
  FERRULE_INT64 = 8,
  FERRULE_BOOL = 9, /* One byte: 0 or 1. */
  FERRULE_UINT16 = 10,
  FERRULE_UINT32 = 11,
  FERRULE_UINT64 = 12
};

/* NumPy's name, such as "float32", or NULL if there is no such dtype. */
FERRULE_API const char* ferrule_dtype_name(ferrule_dtype dtype);

#define FERRULE_MAX_RANK 8
/* In place of an extent or a size that is not known before a run. */
#define FERRULE_UNKNOWN (-1)

typedef struct ferrule_buffer ferrule_buffer;

/* Dense row-major elements. Start from all zeros. */
typedef struct ferrule_tensor {
  ferrule_dtype dtype;
  int32_t rank;
  int64_t shape[FERRULE_MAX_RANK];
  void* data;             /* Aligned for one element. Nothing around the elements is touched. */
  size_t bytes;           /* The room at `data`: at least what the elements need. */
  ferrule_buffer* buffer; /* Set by a run, if `data` is Ferrule's memory. */
} ferrule_tensor;

/* Gives back Ferrule's memory, if the tensor holds any, and sets it to all zeros. */
FERRULE_API void ferrule_tensor_release(ferrule_tensor* tensor);

/* An input or output of a model. Where shapes or control flow depend on the inputs' values, only a
 * run tells the outputs' types: their dtype is 0 here, and their rank FERRULE_UNKNOWN. */
typedef struct ferrule_port {
  const char* name;
  ferrule_dtype dtype;
  int32_t rank;
  int64_t shape[FERRULE_MAX_RANK]; /* Extents may be FERRULE_UNKNOWN, */
  int64_t bytes;                   /* and then so is this. */
  /* A stored integer q means (q - zero_point) * scale. There is no pair if the port is not
   * quantized, one for the whole tensor, or one for each index along `scale_axis`. */
  size_t scale_count;
  const float* scales;
  const int32_t* zero_points;
  int32_t scale_axis;
} ferrule_port;

typedef struct ferrule_ports {
  size_t count;
  const ferrule_port* const* items;
} ferrule_ports;

/* Frees what `ferrule_session_outputs` gave. */
FERRULE_API void ferrule_ports_free(const ferrule_ports* ports);

/* Models ---------------------------------------------------------------------------------------*/

/* An ONNX or TFLite model, or a bundle of one from `ferrule compile`. Those of its sessions that
 * have the same backend and `lock_memory` share one copy of the packed weights. */
typedef struct ferrule_model ferrule_model;

typedef struct ferrule_model_info {
  const char* format; /* "onnx" or "tflite". */
  const ferrule_ports* inputs;
  size_t output_count;
  const char* const* output_names;
  size_t signature_count; /* A TFLite file's named entry points. */
  const char* const* signatures;
} ferrule_model_info;

/* The file may be overwritten, truncated or removed afterwards. */
FERRULE_API ferrule_status ferrule_model_load_file(const char* path, ferrule_model** model);

/* Copies the bytes. A model with external data must be loaded from its file. */
FERRULE_API ferrule_status ferrule_model_load_memory(const void* data, size_t bytes,
                                                     ferrule_model** model);

/* The same file through one of its signatures. */
FERRULE_API ferrule_status ferrule_model_with_signature(const ferrule_model* model,
                                                        const char* name, ferrule_model** result);

/* Valid until the model is freed. NULL for NULL. */
FERRULE_API const ferrule_model_info* ferrule_model_describe(const ferrule_model* model);

FERRULE_API void ferrule_model_free(ferrule_model* model);

/* Threads --------------------------------------------------------------------------------------*/

/* Threads for several sessions, whose runs take turns on them. */
typedef struct ferrule_pool ferrule_pool;

/* `threads` counts the one that calls a run, and is cut to the CPUs, within a container's quota.
 * 0 means all of them but little cores. `cpus`, if there are any, are dealt out to the threads in
 * turn. The calling thread moves to its share for each run, and back afterwards. */
FERRULE_API ferrule_status ferrule_pool_create(int32_t threads, const int32_t* cpus,
                                               size_t cpu_count, ferrule_pool** pool);

FERRULE_API void ferrule_pool_free(ferrule_pool* pool);

/* Sessions -------------------------------------------------------------------------------------*/

/* What it takes to run a model once at a time: working memory, threads and the model's state. */
typedef struct ferrule_session ferrule_session;

/* Zero is each member's default: `ferrule_options options = {.size = sizeof options};` */
typedef struct ferrule_options {
  size_t size;         /* Of this struct, as the caller was compiled. */
  const char* backend; /* "cpu", the default, or "reference". */
  ferrule_pool* pool;  /* Or NULL for a pool of its own, made from the next three. */
  const int32_t* cpus;
  size_t cpu_count;
  int32_t threads;
  int32_t lock_memory; /* Whether to lock packed weights and working memory in RAM. */
  /* A folder that keeps plans and packed weights from one process to the next. */
  const char* cache_dir;
  /* Bounds the scratch memory of all threads, in bytes. A bundle has its own default. */
  int64_t max_workspace;
  int32_t tuning;    /* 1 measures algorithms on this machine, 2 tiles too, 3 fusions too. */
  int32_t fast_math; /* Whether floats may round more loosely. A bundle may turn it on. */
  int32_t fp16;      /* Likewise, whether convolutions may multiply in float16. */
} ferrule_options;

/* `options` may be NULL. Compiles the model, unless an input has unknown extents. */
FERRULE_API ferrule_status ferrule_session_create(const ferrule_model* model,
                                                  const ferrule_options* options,
                                                  ferrule_session** session);

/* Compiles for the ranks and shapes of `inputs` ahead of a run, and makes them the current shapes,
 * as a run does. Before either, the current shapes are the model's, with an unknown batch as 1. */
FERRULE_API ferrule_status ferrule_session_prepare(ferrule_session* session,
                                                   const ferrule_tensor* inputs,
                                                   size_t input_count);

/* The outputs at the current shapes. */
FERRULE_API ferrule_status ferrule_session_outputs(ferrule_session* session,
                                                   const ferrule_ports** outputs);

/* Runs on one tensor for each input and output, in the model's order. Inputs are read in place.
 * Each output goes to one of two places:
 *
 * - To the caller's memory, if `data` is set and `buffer` is not. It must have the output's dtype
 *   and shape, and overlap no input or other output.
 * - Otherwise to Ferrule's, and the run fills in the struct. The elements are the caller's to read,
 *   write and keep, until the tensor is released or is an output of another successful run.
 *
 * After a failure the structs are unchanged, though the caller's memory may have been written. */
FERRULE_API ferrule_status ferrule_session_run(ferrule_session* session,
                                               const ferrule_tensor* inputs, size_t input_count,
                                               ferrule_tensor* outputs, size_t output_count);

/* Returns a stateful model's variables to their first values. */
FERRULE_API ferrule_status ferrule_session_reset_state(ferrule_session* session);

/* Gives `session` the present values of the variables that it has in common with `source`, such as
 * a session of another signature of the same file. Each session has variables of its own. */
FERRULE_API ferrule_status ferrule_session_copy_state(ferrule_session* session,
                                                      ferrule_session* source);

FERRULE_API void ferrule_session_free(ferrule_session* session);

/* Placement ------------------------------------------------------------------------------------*/

/* Where one layer of the model's file ran. The strings are those of `ferrule profile`. */
typedef struct ferrule_layer {
  const char* name;
  const char* op;
  const char* backend;
  const char* device;   /* "cpu", "gpu", "npu" or "unknown". */
  const char* state;    /* "ran", "fused" or "folded". */
  const char* evidence; /* "measured", "reported" or "predicted". */
  const char* kernel;
  const char* reason; /* Why it is on a slow kernel or another backend, or else "". */
  int64_t fused_into; /* A layer's index, or -1. */
  int64_t macs;
  double ms; /* 0 unless profiled. */
} ferrule_layer;

typedef struct ferrule_placement {
  const char* verdict;
  const char* backend;
  const char* isa;
  int32_t threads;
  size_t layer_count;
  const ferrule_layer* const* layers; /* In the file's order. */
  int32_t fast_math;
  const char* plan_source; /* "model", "bundle" or "cache". */
  const char* fp16;        /* "off", "on", or "unavailable" if it was asked for in vain. */
} ferrule_placement;

/* The placement at the current shapes, without times. For a model that depends on its inputs'
 * values it is complete only after a run. */
FERRULE_API ferrule_status ferrule_session_placement(ferrule_session* session,
                                                     const ferrule_placement** placement);

/* Runs `runs` times, from 1 to 10,000, and gives each layer its median time. */
FERRULE_API ferrule_status ferrule_session_profile(ferrule_session* session,
                                                   const ferrule_tensor* inputs, size_t input_count,
                                                   int32_t runs,
                                                   const ferrule_placement** placement);

/* The report that `ferrule profile --json` prints, valid until the placement is freed. */
FERRULE_API ferrule_status ferrule_placement_json(const ferrule_placement* placement,
                                                  const char** json);

FERRULE_API void ferrule_placement_free(const ferrule_placement* placement);

#ifdef __cplusplus
}
#endif

#endif
